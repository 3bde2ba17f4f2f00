"""What a quantity adds to an objective: a polynomial, and charges beyond some corners."""

from dataclasses import dataclass
from itertools import pairwise, zip_longest

from eneros_llm.planning.assets.costs import Cost

_NUDGE_MW = 1e-4


@dataclass(frozen=True)
class Price:
    terms: tuple[float, ...] = ()
    """The polynomial's coefficients, the constant first."""
    hinges: tuple[tuple[float, float], ...] = ()
    """A corner, and the charge for each unit above it or, if that is negative, below it."""

    @classmethod
    def of(cls, cost: Cost | None, per_mwh: float) -> "Price":
        """Converts a cost to units of a typical price. A non-convex curve counts as its hull."""
        if not cost:
            return cls()
        hull = Cost.convex_below(cost.corners)
        slopes = [slope / per_mwh for slope, _ in hull.lines]
        steps = zip(hull.corners[1:], pairwise(slopes), strict=False)
        curve = cls(
            (0, *slopes[:1]), tuple((at, after - before) for (at, _), (before, after) in steps)
        )
        return curve + cls(tuple(term / per_mwh for term in cost.terms))

    @classmethod
    def moving(cls, start: float, up: float, down: float | None = None) -> "Price":
        """Builds a charge for each unit away from `start`."""
        return cls((), ((start, up), (start, -(up if down is None else down))))

    @classmethod
    def linear(cls, charge: float) -> "Price":
        return cls((0, charge))

    def __add__(self, other: "Price") -> "Price":
        terms = tuple(map(sum, zip_longest(self.terms, other.terms, fillvalue=0.0)))
        return Price(terms, self.hinges + other.hinges)

    def __call__(self, amount: float) -> float:
        smooth = sum(term * amount**degree for degree, term in enumerate(self.terms))
        return float(smooth + sum(max(charge * (amount - at), 0) for at, charge in self.hinges))

    def slopes(self, amount: float) -> tuple[float, float]:
        """Gives the slopes just below an amount, and just above it."""
        below, here, above = (self(amount + side * _NUDGE_MW) for side in (-1, 0, 1))
        return (here - below) / _NUDGE_MW, (above - here) / _NUDGE_MW
