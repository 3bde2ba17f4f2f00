"""Writes an evaluation as CSV files, and as one HTML page that needs nothing else."""

import json
import math
from collections.abc import Sequence
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import NamedTuple, Self

import pandas as pd

from eneros_llm.diagram.report import page_template
from eneros_llm.domain import InputError, os_cause
from eneros_llm.evaluation.schedule import Result
from eneros_llm.evaluation.table import as_records, summarise
from eneros_llm.grid import write_csv
from eneros_llm.grid.io.files import atomic_write
from eneros_llm.i18n import Language, term

STATUS_NAMES = {
    "scored": term("case", "scored"),
    "failed": term("case", "failed"),
    "outage": term("case", "outage"),
    "skipped": term("case", "skipped"),
}
_SAME_POINT = 0.02
_PAGE_CHARACTERS = 20_000_000
"""The transcripts share this much of the page. The files of the cases have them whole."""


class ReportFiles(NamedTuple):
    folder: Path
    rows: Path
    summary: Path
    page: Path

    @classmethod
    def at(cls, out: Path) -> Self:
        """Makes the folder. An `out` that ends in .html or .csv names that file, beside it."""
        suffix, out = out.suffix.lower(), out.expanduser().absolute()
        folder = out.with_suffix("") if suffix in (".html", ".csv") else out
        try:
            (folder / "cases").mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(
                "Cannot write {path}: {why}. Choose another place.",
                path=folder,
                why=os_cause(error),
            ) from None
        rows = out if suffix == ".csv" else folder / "results.csv"
        page = out if suffix == ".html" else folder / "report.html"
        return cls(folder, rows, folder / "summary.csv", page)


def write_report(
    files: ReportFiles,
    rows: pd.DataFrame,
    results: Sequence[Result],
    about: str,
    language: Language,
) -> None:
    lines, teams = as_records(rows), as_records(summary := summarise(rows))
    for line in lines:  # so that the link holds wherever the folder is moved
        line["transcript"] = Path(line["transcript"]).relative_to(files.rows.parent).as_posix()
    write_csv(files.rows, rows.columns, lines)
    write_csv(files.summary, summary.columns, teams)
    cases: dict[str, list[tuple[int, dict[str, object]]]] = {}
    for number, line in enumerate(lines):
        cases.setdefault(line["case"], []).append((number, line))
    page = page_template("eneros_llm.evaluation", language).render(
        t=partial(term, "label"),
        language=language,
        about=about,
        written=datetime.now(UTC),
        teams=teams,
        cases=cases,
        details=zip(lines, (each.record.result() for each in results), strict=True),
        statuses=STATUS_NAMES,
        room=_PAGE_CHARACTERS // len(lines),
        calls=partial(json.dumps, ensure_ascii=False),
        spent=_spent(teams),
    )
    with atomic_write(files.page) as draft:
        draft.write_text(page, encoding="utf-8", errors="replace")


Points = dict[tuple[float, float], list[int]]


def _spent(teams: list[dict[str, float]]) -> tuple[str, Points, float]:
    """Returns what the teams are compared by, their numbers at each point, and the axis's end."""
    amounts = {
        term("label", "Cost for a case"): [each["cost"] for each in teams],
        term("label", "Tokens for a case"): [e["input_tokens"] + e["output_tokens"] for e in teams],
    }
    known = ((name, each) for name, each in amounts.items() if None not in each and any(each))
    name, totals = next(known, (term("label", "Seconds for a case"), [e["seconds"] for e in teams]))
    each = [total / max(team["cases"], 1) for total, team in zip(totals, teams, strict=True)]
    unit = 10 ** math.floor(math.log10(most := max(each) or 1))
    end, points = math.ceil(most / unit) * unit, Points()
    for number, (amount, team) in enumerate(zip(each, teams, strict=True), 1):
        if team["cases"]:
            at = amount / end, team["score"]
            near = next((other for other in points if math.dist(at, other) < _SAME_POINT), at)
            points.setdefault(near, []).append(number)
    return name, points, end
