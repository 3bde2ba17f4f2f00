"""Results as rows, for `--csv`."""

import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import takewhile
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from eneros_llm.domain import InputError
from eneros_llm.i18n import Text

if TYPE_CHECKING:
    from eneros_llm.domain import Run, ScaledChange

Row = Mapping[str, Any]
CsvFile = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Also write the result as a .csv file.")
]

_ORDER = ("step", "agent", "operation", "element", "index", "name", "field", "value")
_LATER_FIELDS = {
    "Violation": {"site_rule"},
    "Proposal": {"allow_tradeoff"},
    "Margins": {"converged"},
    "FaultResult": {"violations"},
    "FlowReport": {"summary_zh"},
    "ConstraintReport": {"summary_zh"},
    "TopologyReport": {"summary_zh"},
    "SweepReport": {"summary_zh"},
    "FaultReport": {"summary_zh"},
    "IsolationPlan": {"summary_zh"},
    "RestorationPlan": {"summary_zh"},
    "Plan": {"summary_zh"},
}
"""By class, the fields whose columns come after all others, since scripts read by position."""
_CONVERGED_BEFORE = {"FlowReport": "losses_mw", "OutageResult": "lost_mw"}
"""These inherit `converged` from `Margins`, and its column has another place than the field."""


def require_writable(path: Path | None, suffix: str = ".csv", *others: str) -> None:
    """Checks a path before a run, which a bad one must not leave done and unreported."""
    if not path:
        return
    try:
        fits = path.suffix.lower() in (suffix, *others)
        if not fits or path.is_dir() or not path.parent.is_dir():
            raise InputError(
                "Cannot write {path}. Name a {suffix} file in a folder that exists.",
                path=path,
                suffix=suffix,
            )
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            Path(folder, path.name).touch()
    except OSError as error:
        raise InputError(
            "Cannot write {path}: {cause}. Choose another place.", path=path, cause=error.strerror
        ) from None


def write_rows(path: Path | None, rows: list[Row], columns: Iterable[str] = ()) -> None:
    from eneros_llm.grid import write_csv

    if path:
        require_writable(path)
        write_csv(path, dict.fromkeys([*columns, *(key for row in rows for key in row)]), rows)


def write_order(path: Path | None, run: "Run", grid: Any) -> None:
    """The switching order: what was done, a change a row, with the names in the grid's file."""
    steps = [(step.agent, step.changes) for step in run.steps]
    scaled = [each for verdict in run.verdicts for each in verdict.scaled_changes]
    write_rows(path, list(_order(steps, scaled, grid)) if path else [], _ORDER)


def write_result(path: Path | None, result: Any, grid: Any) -> None:
    """A planner's order; else each record that a result lists; else the result as one row."""
    from eneros_llm.domain import ENGLISH_ONLY

    if not path:
        return None
    if (proposal := getattr(result, "proposal", None)) and proposal.changes:
        steps, scaled = [("", s) for s in proposal.steps()], getattr(result, "scaled_changes", ())
        return write_rows(path, list(_order(steps, scaled, grid)), _ORDER)
    fields = result.model_dump(mode="json", exclude={"scaled_changes"}, context=ENGLISH_ONLY)
    if isinstance(summary := getattr(result, "summary", None), Text) and "summary_zh" not in fields:
        up_to_summary = takewhile(lambda key: key != "summary", fields)
        # Its Chinese stands beside it, as the one such column.
        fields = dict.fromkeys(up_to_summary) | {"summary": None, "summary_zh": summary.zh} | fields
    first_columns = [key for row in _rows(_without_later(result, fields)) for key in row]
    return write_rows(path, _rows(fields), first_columns)


def _without_later(value: Any, dumped: Any) -> Any:
    """The dump of a value, with only the fields whose columns have fixed places, in that order."""
    if isinstance(dumped, list) and isinstance(value, list | tuple):
        return [*map(_without_later, value, dumped)]
    if not isinstance(dumped, dict):
        return dumped
    kind = type(value).__name__
    keys = [key for key in dumped if key not in _LATER_FIELDS.get(kind, ())]
    if (following := _CONVERGED_BEFORE.get(kind)) in keys and "converged" in keys:
        keys.remove("converged")
        keys.insert(keys.index(following), "converged")
    return {key: _without_later(getattr(value, key, None), dumped[key]) for key in keys}


def _rows(fields: Row) -> list[Row]:
    lists = {
        key: value
        for key, value in fields.items()
        if isinstance(value, list) and value and all(isinstance(item, dict) for item in value)
    }
    # One flat table holds it all: the result's own figures are repeated beside each record.
    own = _flat({key: value for key, value in fields.items() if key not in lists})
    records = [
        _flat(record) | ({"list": key} if len(lists) > 1 else {})
        for key in lists
        for record in lists[key]
    ]
    taken = {key for record in records for key in record}
    beside = {f"result.{key}" if key in taken else key: value for key, value in own.items()}
    return [record | beside for record in records] or [own]


def _order(
    steps: Iterable[tuple[str, Any]], scaled: Sequence["ScaledChange"], grid: Any
) -> Iterator[Row]:
    from eneros_llm.domain import with_powers

    for number, (agent, changes) in enumerate(steps, 1):
        for change, shown in zip(changes, with_powers(changes, scaled), strict=True):
            row = {"step": number, "agent": agent, "operation": str(shown), **dict(change)}
            yield row | {"name": grid.value(change.ref, "name")}


def _flat(fields: Row, prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in fields.items():
        if isinstance(value, dict):
            flat |= _flat(value, f"{prefix}{key}.")
        elif isinstance(value, list):
            parts = (
                item.get("message", item) if isinstance(item, dict) else item for item in value
            )
            flat[f"{prefix}{key}"] = "; ".join(map(str, parts))
        else:
            flat[f"{prefix}{key}"] = value
    return flat
