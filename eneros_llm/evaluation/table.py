"""The rows of an evaluation, and their summary by team."""

import math
from collections.abc import Sequence
from typing import Any

import pandas as pd

from eneros_llm.domain import InputError
from eneros_llm.evaluation.records import RecordFolder
from eneros_llm.evaluation.schedule import Result
from eneros_llm.evaluation.spending import Spending

COUNTS = ("rejected", "approvals", "calls", "input_tokens", "output_tokens")
_Z_95 = 1.959964


def rows_of(results: Sequence[Result], spending: Spending, folder: RecordFolder) -> pd.DataFrame:
    """Returns a row for each case and team. The scorer's other figures come last."""

    def row(result: Result) -> dict[str, Any]:
        record, path = result.record.result(), folder.path(result.key)
        # An unfinished row shows all that it has cost so far, and a finished one the team's own.
        attempts = [record.usage, *record.lost_usage * (not record.is_final)]
        used, costs = (
            [u for each in attempts for u in each.values()],
            [*map(spending.cost, attempts)],
        )
        own = {
            "case": result.case.name,
            "team": result.entry.label,
            "score": record.figures.get("score"),
            "optimum": record.optimum,
            "status": record.status,
            "why": record.why,
            "rejected": record.rejected,
            "approvals": record.approvals,
            **{name: sum(getattr(each, name) for each in used) for name in COUNTS[2:]},
            "cost": None if None in costs else sum(filter(None, costs)),
            "seconds": record.seconds,
            "transcript": path and str(path),
        }
        return own | {name: value for name, value in record.figures.items() if name not in own}

    kinds = dict.fromkeys(COUNTS, "Int64") | dict.fromkeys(("score", "optimum", "cost"), float)
    return pd.DataFrame([*map(row, results)]).astype(kinds)


def summarise(rows: pd.DataFrame) -> pd.DataFrame:
    """Sum up the rows of `evaluate` by team: the mean score with its 95 % interval, and the use.

    A case that ended in an outage or was skipped counts as `unfinished`, and not in the score.

    Raises:
        InputError: The table is not one that `evaluate` gave.
    """
    needed = {"team", "score", "optimum", "status", "cost", "seconds", *COUNTS}
    if not (isinstance(rows, pd.DataFrame) and needed <= {*rows.columns}):
        raise InputError("The argument `rows` of `summarise` takes the table that `evaluate` gave.")

    def line(team: str, own: pd.DataFrame) -> dict[str, Any]:
        scored = own[own.score.notna()]
        low, high = _wilson(mean := scored.score.mean(), len(scored))
        return {
            "team": team,
            "cases": len(scored),
            "score": mean,
            "low": low,
            "high": high,
            "optimum": scored.optimum.mean(skipna=False),
            "failed": int((own.status == "failed").sum()),
            "unfinished": len(own) - len(scored),
            **{name: int(own[name].sum()) for name in COUNTS},
            "cost": own.cost.sum(skipna=False),
            "seconds": own.seconds.sum(),
        }

    return pd.DataFrame([line(*each) for each in rows.groupby("team", sort=False)]).round(6)


def _wilson(mean: float, count: int) -> tuple[float, float]:
    """Returns Wilson's interval. It is made for scores of 0 or 1, and is too wide for others."""
    if not count:
        return math.nan, math.nan
    spread = _Z_95**2 / count
    middle = (mean + spread / 2) / (1 + spread)
    half = math.sqrt(spread * mean * (1 - mean) + spread**2 / 4) / (1 + spread)
    return max(middle - half, 0), min(middle + half, 1)


def as_records(table: pd.DataFrame) -> list[dict[str, Any]]:
    """Returns the rows as plain values, with None for what is missing."""
    rows: list[dict[str, Any]] = table.astype(object).where(table.notna(), None).to_dict("records")
    return rows
