"""Rows of smooth functions with exact derivatives, each row a function of a few variables."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.polynomial.polynomial import polyder, polyval
from numpy.typing import NDArray

from eneros_llm.concurrency import lazy
from eneros_llm.grid import Floats
from eneros_llm.grid.model.kernel.arrays import Complexes, Ints

Numbers = NDArray[Any]
"""An array of real or complex numbers."""


class Local(NamedTuple):
    """The values and derivatives of some rows at one point."""

    value: Numbers
    slope: Numbers
    """The first derivatives, by row and by its variables."""
    bend: Callable[[Numbers], Floats] | None = None
    """A function from a weight for each row to the real part of its weighted Hessian."""


class Terms(Protocol):
    @property
    def at(self) -> Ints:
        """By row, the positions of its variables."""

    def __call__(self, x: Floats) -> Local: ...


@dataclass(frozen=True)
class Linear:
    at: Ints
    gain: Numbers
    offset: Numbers

    def __call__(self, x: Floats) -> Local:
        return Local((self.gain * x[self.at]).sum(axis=1) + self.offset, self.gain)


@dataclass(frozen=True)
class Polynomials:
    """Rows that are each a polynomial of `offset + gain * x`, for one variable."""

    at: Ints
    gain: Floats
    offset: Floats
    coefficients: Floats
    """The coefficients, by degree and by row."""

    @lazy
    def _derivatives(self) -> list[Floats]:
        return [np.asarray(polyder(self.coefficients, order), float) for order in range(3)]

    def __call__(self, x: Floats) -> Local:
        amount = self.offset + self.gain * x[self.at[:, 0]]
        value, first, second = (polyval(amount, c, tensor=False) for c in self._derivatives)
        curvature = second * self.gain**2
        return Local(value, (first * self.gain)[:, None], lambda w: (w * curvature)[:, None, None])


@dataclass(frozen=True)
class Exponentials:
    """Rows that are each a sum of `size * exp(rate @ x)`.

    In angles, logarithms of voltages and notches, every power and current has this form.
    """

    at: Ints
    size: Complexes
    """The factors, by row and by summand."""
    rate: Complexes
    """The exponents' coefficients, by row, by summand and by variable."""

    def __call__(self, x: Floats) -> Local:
        parts = self.size * np.exp(np.einsum("rsv,rv->rs", self.rate, x[self.at]))
        slopes = parts[:, :, None] * self.rate

        def bend(weight: Numbers) -> Floats:
            weighted = (slopes * weight[:, None, None]).transpose(0, 2, 1)
            return np.asarray((weighted @ self.rate).real)

        return Local(parts.sum(axis=1), slopes.sum(axis=1), bend)


@dataclass(frozen=True)
class Within:
    """By how much a complex quantity lies beyond a radius: smooth, and true near the circle."""

    quantity: Terms
    radius: Floats

    @property
    def at(self) -> Ints:
        return self.quantity.at

    def __call__(self, x: Floats) -> Local:
        value, slope, inner = self.quantity(x)
        outward = value.conj() / self.radius

        def bend(weight: Numbers) -> Floats:
            scaled = slope.conj() * (weight / self.radius)[:, None]
            own = (scaled[:, :, None] * slope[:, None, :]).real
            return np.asarray(own + inner(weight * outward) if inner else own)

        beyond = ((outward * value).real - self.radius) / 2
        return Local(beyond, (outward[:, None] * slope).real, bend)
