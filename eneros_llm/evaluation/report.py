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
        spent=_spent(rows),
    )
    with atomic_write(files.page) as draft:
        draft.write_text(page, encoding="utf-8", errors="replace")


class _Spent(NamedTuple):
    """What the teams' use is compared by, each one's amount for a case, and the axis's end."""

    name: str
    amounts: list[float]
    end: float


def _spent(rows: pd.DataFrame) -> _Spent:
    measures = {
        term("label", "Cost for a case"): rows.cost,
        term("label", "Tokens for a case"): rows.input_tokens + rows.output_tokens,
    }
    known = ((name, each) for name, each in measures.items() if each.notna().all() and each.any())
    name, spent = next(known, (term("label", "Seconds for a case"), rows.seconds))
    means = spent.astype(float).where(rows.score.notna()).groupby(rows.team, sort=False).mean()
    unit = 10 ** math.floor(math.log10(most := means.fillna(0).max() or 1))
    return _Spent(name, [*means.fillna(0)], math.ceil(most / unit) * unit)
