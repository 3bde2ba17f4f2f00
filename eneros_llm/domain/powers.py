"""Changes in terms of the power that flows, which is a setpoint times its element's scaling."""

from collections.abc import Iterable

from eneros_llm.domain.actions import Change
from eneros_llm.i18n import Text


class ScaledChange(Change):
    """A change whose value is not the power that flows, with the power that does.

    Results list these beside their changes, as `scaled_changes`.
    """

    power: float
    """In Mvar for `q_mvar`, and in MW for `p_mw` and `scaling`."""

    @property
    def unit(self) -> str:
        return "Mvar" if self.field == "q_mvar" else "MW"

    def describe_power(self) -> str:
        return Text("set {ref} to {power:g} {unit}", ref=self.ref, power=self.power, unit=self.unit)

    def __str__(self) -> str:
        return self.describe_power() + f" ({self.field} {self.value:g})"


def with_powers(changes: Iterable[Change], scaled: Iterable[ScaledChange]) -> tuple[Change, ...]:
    """Returns the changes to show to people. Each that is among `scaled` comes with its power."""
    twins = {(each.ref, each.field, each.value): each for each in scaled}
    return tuple(twins.get((each.ref, each.field, each.value), each) for each in changes)


def scaled_among(
    changes: Iterable[Change], scaled: Iterable[ScaledChange]
) -> tuple[ScaledChange, ...]:
    """Returns the items of `scaled` that stand for one of the changes."""
    return tuple(each for each in with_powers(changes, scaled) if isinstance(each, ScaledChange))


def describe_powers(changes: Iterable[Change]) -> list[str]:
    """Describes the changes by the powers that flow, leaving out the values in the table."""
    return [c.describe_power() if isinstance(c, ScaledChange) else str(c) for c in changes]
