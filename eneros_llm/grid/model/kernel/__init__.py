"""The fast power flow: a grid compiled once to arrays, which changes then update in place."""

from eneros_llm.grid.model.kernel.arrays import UnmodelledError
from eneros_llm.grid.model.kernel.batch.compensation import Compensation
from eneros_llm.grid.model.kernel.batch.dispatches import Dispatches
from eneros_llm.grid.model.kernel.case import KernelCase
from eneros_llm.grid.model.kernel.model import Model
from eneros_llm.grid.model.kernel.sensitivity import slopes

__all__ = ["Compensation", "Dispatches", "KernelCase", "Model", "UnmodelledError", "slopes"]
