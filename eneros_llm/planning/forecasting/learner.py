"""A robust ridge regression, with intervals from its errors on days that it was not shown."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.linalg import solve
from scipy.spatial.distance import cdist

from eneros_llm.concurrency import preemption_point
from eneros_llm.grid import Floats
from eneros_llm.planning.forecasting.features import Inputs, inputs_for
from eneros_llm.planning.forecasting.timeline import ModelSpec, SeriesData, Steps

COVERAGE = 0.9

_EXAMPLES_A_DAY, _MOST_EXAMPLES = 150, 8000
_PENALTIES = np.array([0.03, 0.15, 0.7, 3, 15])
"""The ridge penalties to try, in days of examples, as one day's say much the same."""
_FOLDS = 4
_RECENT_DAYS = 56
_NEAREST_SHARE, _FEWEST_NEAREST = 0.15, 60
_STEPS_AT_ONCE = 32


class Interval(NamedTuple):
    value: Floats
    low: Floats
    high: Floats


class _Ridge(NamedTuple):
    """Linear fits to the same examples, with a column for each penalty."""

    slopes: Floats
    intercepts: Floats

    def predict(self, features: Floats) -> Floats:
        return features @ self.slopes + self.intercepts


class Learner:
    def __init__(self, rows: pd.DataFrame, spec: ModelSpec) -> None:
        self._spec, self._scale = spec, float(rows.value.std()) or 1.0
        data = SeriesData(rows, spec, self._scale)
        origins, targets = _examples(data)
        inputs, day = inputs_for(data, origins, targets), targets // spec.steps(24)
        # Nights are known to be zero, and would only flatter the intervals.
        kept = ~inputs.dark | (len(np.unique(day[~inputs.dark])) < _FOLDS)
        inputs, (days, day) = inputs.only(kept), np.unique(day[kept], return_inverse=True)
        age = len(days) - 1 - day
        features, missed = inputs.features, data.values[targets[kept]] - inputs.guess
        penalties = _PENALTIES * len(missed) / len(days)

        weights = _robust_weights(features, missed, float(np.median(penalties)))
        tried = _cross_validate(features, missed, weights, penalties, age)
        best = np.abs(tried - missed[:, None]).mean(axis=0).argmin()
        self._ridge = _fit_ridge(features, missed, weights, penalties[[best]])

        recent = age < _RECENT_DAYS
        self._errors = (missed - tried[:, best])[recent]
        self._situations = _situations(inputs, inputs.guess + tried[:, best])[recent]
        # The errors of a few days understate those of the next, as any small sample does.
        self._tail = (1 - COVERAGE) / 2 * max(1 - 3 / min(len(days), _RECENT_DAYS), 0)

    def predict(self, rows: pd.DataFrame, steps: int) -> Interval:
        """Predicts the values of the last `steps` of `rows`."""
        data, targets = SeriesData(rows, self._spec, self._scale), np.arange(len(rows))[-steps:]
        inputs = inputs_for(data, np.full(steps, targets[0] - 1), targets)
        value = inputs.guess + self._ridge.predict(inputs.features)[:, 0]
        situations, lit = _situations(inputs, value), np.flatnonzero(~inputs.dark)
        below, above = margins = np.zeros((2, steps))
        for start in range(0, len(lit), _STEPS_AT_ONCE):
            some = lit[start : start + _STEPS_AT_ONCE]
            margins[:, some] = self._margins(situations[some])
        parts = value, value + np.minimum(below, 0), value + np.maximum(above, 0)
        return Interval._make(np.where(inputs.dark, 0, part) * self._scale for part in parts)

    def _margins(self, situations: Floats) -> Floats:
        """Gives the low and the high quantile of the errors nearest to each situation.

        So large a share of them is wanted that a search tree is slower than all the distances.
        """
        known = len(self._errors)
        count = min(max(round(known * _NEAREST_SHARE), _FEWEST_NEAREST), known)
        distances = cdist(situations, self._situations, "sqeuclidean")
        errors = self._errors[np.argpartition(distances, count - 1)[:, :count]]
        return np.quantile(np.sort(errors), [self._tail, 1 - self._tail], axis=1)


def _examples(data: SeriesData) -> tuple[Steps, Steps]:
    """Draws origins and targets at random, favouring recent ones and short leads."""
    random, spec = np.random.default_rng(0), data.spec
    known = np.flatnonzero(np.isfinite(data.values))
    usable = known[spec.steps(24) :]
    usable = usable[data.rows[[*spec.foreseen]].notna().all(axis=1).to_numpy()[usable]]
    count = min(_EXAMPLES_A_DAY * len(usable) // spec.steps(24), _MOST_EXAMPLES)
    targets = usable[(len(usable) * random.random(count) ** 0.7).astype(int)]
    reach = np.minimum(spec.steps(24 * spec.reach_days), targets - known[0])
    wanted = targets - 1 - (reach * random.random(count) ** 1.5).astype(int)
    return known[np.searchsorted(known, wanted, "right") - 1], targets


def _robust_weights(features: Floats, wanted: Floats, penalty: float) -> Floats:
    """Gives Huber's weights, by which an odd day or a bad reading cannot pull the fit far."""
    alike = _fit_ridge(features, wanted, np.ones(len(wanted)), np.array([penalty]))
    errors = np.abs(wanted - alike.predict(features)[:, 0])
    weights: Floats = 1 / np.maximum(errors, np.median(errors) + 1e-9)
    return weights / float(weights.mean())


def _cross_validate(
    features: Floats, wanted: Floats, weights: Floats, penalties: Floats, age: Steps
) -> Floats:
    """Predicts each example, for each penalty, by a fit that was not shown its days."""
    stretch_days = np.clip(age.max() // (2 * _FOLDS), 1, 7)
    fold, tried = age // stretch_days % _FOLDS, np.empty((len(wanted), len(penalties)))
    for each in np.unique(fold):
        shown = fold != each
        fit = _fit_ridge(features[shown], wanted[shown], weights[shown], penalties)
        tried[~shown] = fit.predict(features[~shown])
    return tried


def _fit_ridge(features: Floats, wanted: Floats, weights: Floats, penalties: Floats) -> _Ridge:
    """Solves the weighted normal equations for each penalty. The intercept bears none."""
    preemption_point()
    shares, roots = weights / weights.sum(), np.sqrt(weights)
    centre, mean = shares @ features, shares @ wanted
    scaled = features - centre
    scaled *= roots[:, None]
    gram, moments = scaled.T @ scaled, ((wanted - mean) * roots) @ scaled
    slopes = np.column_stack(
        [solve(gram + each * np.eye(len(gram)), moments, assume_a="pos") for each in penalties]
    )
    return _Ridge(slopes, mean - centre @ slopes)


def _situations(inputs: Inputs, values: Floats) -> Floats:
    """Places forecasts in a space where those that lie close together err alike."""
    return np.column_stack([inputs.situation, values])
