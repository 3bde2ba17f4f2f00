"""Time series of load, solar, wind and prices, from CSV files and workbooks."""

from eneros_llm.grid.timeseries.headings import Quantity
from eneros_llm.grid.timeseries.history import History, read_history

__all__ = ["History", "Quantity", "read_history"]
