"""What was known at an origin about a later step, as the inputs of a regression."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from eneros_llm.grid import Floats
from eneros_llm.grid.model.kernel.arrays import Flags
from eneros_llm.planning.forecasting.timeline import (
    FRIDAY,
    HOUR,
    MONDAY,
    SATURDAY,
    SUNDAY,
    LikeDays,
    SeriesData,
    Steps,
    row_means,
)


class _Response(NamedTuple):
    bends: tuple[float, ...]
    span: float
    """A difference that matters about as much as the usual spread of the values."""
    lags_hours: tuple[float, ...] = (0,)


_RESPONSES = {
    "temperature_c": _Response((-60, 0, 8, 14, 19, 24, 30), 10, (0, 4, 24)),
    "irradiance_w_m2": _Response((0, 150, 500), 100),
    "wind_speed_m_s": _Response((0, 3, 6, 9, 12, 16, 24), 1),
}
_FADING_HOURS = (1, 5, 30)
_DARK_DAYS, _DARK_LEVEL = 14, 0.01
_RATIO_OFFSET = 0.3
"""The offset that keeps a ratio to a value near zero within bounds."""


class Inputs(NamedTuple):
    """A model's inputs, with a row for each pair of an origin and a target."""

    guess: Floats
    """A rule of thumb, which the regression corrects as far as the history bears it out."""
    features: Floats
    situation: Floats
    """The lead and the time of day."""
    dark: Flags
    """Where solar panels have given nothing at that time of day for a fortnight."""

    def only(self, chosen: Flags) -> "Inputs":
        return Inputs._make(part[chosen] for part in self)


def inputs_for(data: SeriesData, origins: Steps, targets: Steps) -> Inputs:
    """Builds a model's inputs, so that no value after its origin enters a row."""
    then, now = LikeDays(data, targets, origins), LikeDays(data, origins, origins - 1)
    hours = (targets - origins) * (data.spec.step / HOUR)
    recent = [data.trailing_mean(data.values, span) for span in (0, 3, 24)]
    last, usual = data.values[origins], _fill_nan(then.usual(data.values), recent[-1][origins])
    past = then.by_day(data.values)
    highest = np.fmax.reduce(past[:, :_DARK_DAYS], axis=1)
    yesterday, month = _fill_nan(past[:, 0], usual), _fill_nan(row_means(past), usual)
    weekly = [row_means(past[:, :days], then.same_weekday[:, :days]) for days in (7, None)]
    others = _columns(yesterday, month, highest, *weekly, *(row_means(past[:, :n]) for n in (3, 7)))

    latest = _columns(*(series[origins] for series in recent))
    norms = _fill_nan(_columns(*map(now.usual, recent)), latest)
    drift = latest - norms
    in_proportion = drift * np.abs(usual)[:, None] / (np.abs(norms) + _RATIO_OFFSET)
    fading = np.exp(-hours[:, None] / _FADING_HOURS)

    weather = [*_weather(data, origins, targets, then, now)]
    daily = _columns(
        _calendar(data, targets),
        _fill_nan(others - usual[:, None], 0),
        drift[:, -1] * fading[:, -1],
        *(each.coming for each in weather),
    )
    waves = _columns(*(wave(n * data.angle[targets]) for n in (1, 2) for wave in (np.sin, np.cos)))
    features = _columns(
        daily,
        _interactions(daily, waves / 2),
        _interactions(_columns(drift, in_proportion, last - usual), fading),
        *(_interactions(each.gone, fading[:, 1:]) for each in weather),
    )
    if data.spec.kind == "load":
        guess = usual + drift[:, 0] * np.exp(-hours / 5)
    elif data.spec.kind == "solar":
        guess = 0.6 * usual + 0.4 * yesterday + 0.7 * in_proportion[:, 0] * np.exp(-hours / 3)
    else:
        guess = month + (last - month) * np.exp(-hours / 20)
    return Inputs(
        guess,
        features,
        _columns(np.log(hours), 0.7 * waves[:, :2]),
        (_fill_nan(highest, usual) <= _DARK_LEVEL) & (data.spec.kind == "solar"),
    )


def _calendar(data: SeriesData, targets: Steps) -> Floats:
    if data.spec.kind != "load":
        return np.zeros((len(targets), 0))
    days = (data.weekday[targets] == day for day in (MONDAY, FRIDAY, SATURDAY, SUNDAY))
    return _columns(*days, data.holiday[targets]) / 2


class _Weather(NamedTuple):
    """How the weather differs from that of the like days."""

    gone: Floats
    coming: Floats


def _weather(
    data: SeriesData, origins: Steps, targets: Steps, then: LikeDays, now: LikeDays
) -> Iterator[_Weather]:
    for name, response in _RESPONSES.items():
        for lag in response.lags_hours if name in data.rows else ():
            felt = data.trailing_mean(data.rows[name].to_numpy(float), lag)
            bent = np.maximum(felt[:, None] - response.bends, 0) / response.span
            gone = _fill_nan(bent[origins] - _columns(*map(now.usual, bent.T)), 0)
            coming = gone[:, :0]
            if name in data.spec.foreseen:
                coming = _fill_nan(bent[targets] - _columns(*map(then.usual, bent.T)), 0)
            yield _Weather(gone, coming)


def _fill_nan(values: Floats, otherwise: Floats | float) -> Floats:
    return np.where(np.isnan(values), otherwise, values)


def _columns(*parts: NDArray[np.generic]) -> Floats:
    return np.column_stack(parts).astype(float, copy=False)


def _interactions(left: Floats, right: Floats) -> Floats:
    return (left[:, :, None] * right[:, None, :]).reshape(len(left), -1)
