"""Describes a setpoint that the optimal power flow may move."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

import numpy as np

from eneros_llm.config import SafetySettings
from eneros_llm.domain import Change, Ref
from eneros_llm.grid import Snapshot
from eneros_llm.grid.analysis.equations import TapEffect
from eneros_llm.rules import Transition, devices
from eneros_llm.rules.devices import MvaLimit

ControlKind = Literal[
    "firm",
    "renewable",
    "storage",
    "demand",
    "link",
    "reactive",
    "voltage",
    "tap",
    "shunt",
    "shedding",
]
NOTCHED: tuple[ControlKind, ...] = ("tap", "shunt")


class Injection(NamedTuple):
    """At an element or a bus, `gain` times a control's amount is injected in place of `now_mva`."""

    place: Ref
    gain: complex
    now_mva: complex


@dataclass(frozen=True, eq=False)
class Control:
    """A movable setpoint. Its amount is MW or Mvar into the grid, a voltage in pu, or notches."""

    kind: ControlKind
    ref: Ref
    column: str
    now: float
    low: float
    high: float
    per_setpoint: float = 1.0
    gain: complex = 1
    """The MVA that it injects for each unit of its amount."""
    along: dict[Ref, tuple[float, float]] = field(default_factory=dict)
    """Others that move with it: each one's setpoint is an offset, plus a factor times its own."""
    effect: TapEffect | None = None
    ends: tuple[Injection, ...] = ()
    """A DC line's injections, while its power flows in this control's direction."""
    turned: "Control | None" = None
    """The same DC line, with its power flowing the other way."""

    @property
    def injections(self) -> tuple[Injection, ...]:
        return self.ends or (Injection(self.ref, self.gain, self.gain * self.now),)

    def changes(self, amount: float) -> Iterator[Change]:
        value = amount / self.per_setpoint
        for ref, (offset, factor) in {self.ref: (0, 1), **self.along}.items():
            digits = None if self.kind in NOTCHED else 10
            yield Change.of(ref, self.column, round(offset + factor * value + 0.0, digits))


def mva_limits(
    grid: Snapshot, safety: SafetySettings, controls: Iterable[Control]
) -> Iterator[MvaLimit[Control]]:
    """Yields the units' limits on apparent power, in the power that flows."""
    free = {(control.ref, control.column): control for control in controls}
    for ref, both, fixed, radius in devices.mva_limits(Transition(grid, grid, (), safety), free):
        scaling = abs(grid.value(ref, "scaling", 1))
        yield MvaLimit(ref, both, fixed * scaling, radius * scaling)


def clip_to_mva(
    circle: MvaLimit[Control], amounts: Mapping[Control, float]
) -> dict[Control, float]:
    """Reduces the larger of a unit's two amounts, if rounding has left it beyond its MVA."""
    larger, *other = sorted(filter(None, circle.controls), key=lambda v: -abs(amounts[v]))
    taken = abs(circle.fixed_mva) ** 2 + sum(amounts[control] ** 2 for control in other)
    room = math.sqrt(max(circle.radius_mva**2 - taken, 0))
    beyond = math.hypot(amounts[larger], math.sqrt(taken)) - circle.radius_mva
    if beyond < 1e-6 * abs(larger.per_setpoint):
        return {}
    return {larger: math.copysign(room, amounts[larger])}


def gang_taps(taps: list[Control]) -> Control:
    """Joins tap changers into one control, which moves each as far to the same effect."""
    first = taps[0]
    effects = [tap.effect for tap in taps if tap.effect]
    signs = [1 if _direction(effect) * _direction(effects[0]) >= 0 else -1 for effect in effects]
    pairs = list(zip(taps, signs, strict=True))
    rooms = [sorted(sign * (edge - tap.now) for edge in (tap.low, tap.high)) for tap, sign in pairs]
    parts = [
        (ends, sign * own, sign * mutual)
        for (ends, own, mutual), sign in zip(effects, signs, strict=True)
    ]
    return replace(
        first,
        low=first.now + max(down for down, _ in rooms),
        high=first.now + min(up for _, up in rooms),
        along={tap.ref: (tap.now - sign * first.now, sign) for tap, sign in pairs[1:]},
        effect=TapEffect(*map(np.concatenate, zip(*parts, strict=True))),
    )


def _direction(effect: TapEffect) -> float:
    """Tells which way a notch up turns the ratio or, if it leaves that alone, the phase."""
    hv, lv = effect.own_rate.real.reshape(2, -1).sum(axis=1)
    return float(hv - lv if abs(hv - lv) > 1e-9 else effect.mutual_rate[0].imag)
