"""`evaluate`, which scores teams on a suite or on the user's own tasks."""

import os
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
from langchain_core.runnables import Runnable

from eneros_llm.domain import InputError, checked
from eneros_llm.evaluation import cases
from eneros_llm.evaluation.entries import Model, entries_of
from eneros_llm.evaluation.pool import Pool
from eneros_llm.evaluation.records import RecordFolder
from eneros_llm.evaluation.report import ReportFiles, write_report
from eneros_llm.evaluation.schedule import Schedule
from eneros_llm.evaluation.sharing import Brief, SharedCases
from eneros_llm.evaluation.spending import Price, Spending
from eneros_llm.evaluation.suites import suite_named
from eneros_llm.evaluation.table import rows_of
from eneros_llm.evaluation.tasks import Budget, Task
from eneros_llm.grid import GridSource, load_grid
from eneros_llm.i18n import Language, Text, terminal_language
from eneros_llm.site import Site, SiteSpec, find_site


class Evaluated(NamedTuple):
    rows: pd.DataFrame
    resumed: int
    """How many of the rows an earlier run had finished."""
    files: ReportFiles | None


@dataclass(frozen=True)
class Evaluation:
    """The arguments of `evaluate`, with the site that they mean."""

    suite: str | Path | Task | Iterable[Task]
    spec: SiteSpec
    spending: Spending
    teams: object = ()
    models: Sequence[Model] = ()
    memory: Sequence[str] = ("case",)
    seed: int = 0
    limit: int | None = None
    budget: Mapping[str, float] = field(default_factory=dict)
    out: Path | None = None
    workers: int | None = None

    def run(self, language: Language) -> Evaluated:
        spec, budget = self.spec, dict(self.budget)
        Budget().under(budget)
        cases.require_few_enough(cases.DEFAULT_LIMIT if self.limit is None else self.limit)
        if self.seed < 0:
            raise InputError("A seed is a whole number from 0 up, not {seed}.", seed=self.seed)
        entries = entries_of(self.teams, [*self.models], [*self.memory], spec.settings, spec.home)
        with ExitStack() as held:
            pool = held.enter_context(Pool(self.workers, self.spending))
            listed, about, shared = self._cases(held)
            files = ReportFiles.at(self.out) if self.out else None
            folder = RecordFolder(files and files.folder)
            schedule = Schedule(pool, folder, self.spending, spec.home, budget, shared)
            results = schedule.run(listed, entries)
        rows = rows_of(results, self.spending, folder)
        if files:
            write_report(files, rows, results, about, language)
        return Evaluated(rows, sum(each.is_resumed for each in results), files)

    def _cases(self, held: ExitStack) -> tuple[list[cases.CaseSource], str, SharedCases | None]:
        """Returns the cases, what they are in words, and any way to other workers."""
        suite, spec, shared = self.suite, self.spec, None
        if not isinstance(suite, str) or suite.endswith(".py"):
            own = cases.own_cases(suite, self.limit)
            return own, Path(suite).name if isinstance(suite, str | Path) else own[0].name, None
        default = suite_named(suite := suite.strip().lower()).default_grid
        grid = default if spec.grid is None else spec.grid
        if spec.settings.cluster.bus or (spec.grid is None and spec.has_state):
            site = held.enter_context(Site(spec))
            net, grid = site.snapshot().network.filed, spec.grid or spec.where
            # A cap is held call by call, which another worker's calls would escape.
            if spec.settings.cluster.bus and not self.spending.is_capped:
                brief = Brief(suite=suite, seed=self.seed, budget=dict(self.budget))
                shared = SharedCases(site, spec, brief)
        else:
            net = load_grid(grid)
        # Windows removes no file that a worker, cut short by Ctrl-C, still has open.
        scratch = Path(held.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True)))
        listed = cases.suite_cases(
            suite, net, self.seed, self.limit or cases.DEFAULT_LIMIT, scratch
        )
        name = (
            Path(grid).name
            if isinstance(grid, Path)
            else grid
            if isinstance(grid, str)
            else net.name
        )
        about = Text(
            "{suite} on {grid}, seed {seed}",
            suite=suite,
            grid=name or "pandapowerNet",
            seed=self.seed,
        )
        return listed, about, shared


@checked
def evaluate(
    suite: str | os.PathLike[str] | Task | Iterable[Task],
    teams: Any = (),
    *,
    grid: GridSource | None = None,
    config: str | os.PathLike[str] | None = None,
    model: str | Runnable[Any, Any] | Sequence[str | Runnable[Any, Any]] = (),
    memory: str | Sequence[str] = "case",
    seed: int = 0,
    limit: int | None = None,
    budget: Mapping[str, float] | None = None,
    prices: Mapping[str, Any] | Price | None = None,
    max_cost: float | None = None,
    max_tokens: int | None = None,
    out: str | os.PathLike[str] | None = None,
    workers: int | None = None,
) -> pd.DataFrame:
    """Score teams on tasks, beside `builtin` and `nothing`. Return a row for each case and team.

    Each case runs on a scratch site in a worker process, with a yes to each approval.

    Args:
        suite: `restoration`, `relief`, `collapse`, `day`, `chat` or `hostile`; or `Task` objects,
            or a Python file that has some.
        teams: A team, a list of them, or a dict by name. Each is a name, a flow, an agent, a list
            of agents, or a function that takes the site and returns one of those or a graph.
        grid: The grid of a suite. By default it is that of `config`, or else the suite's own.
        config: An `eneros.toml`, for its settings, tools, workflows and agents.
        model: One model or several, in the place of `[llm] model`. Each team runs on each.
        memory: One mode or several. With "case" each case starts with an empty memory, with "on"
            a team keeps what it has learnt, and with "off" it recalls nothing.
        seed: The same seed gives the same cases.
        limit: How many cases. A suite has 20 by default.
        budget: The most `calls`, `tokens` and `seconds` for a case, in the place of the task's.
        prices: The prices of a million input and output tokens, or such a pair for each model.
        max_cost: No model is called once the cases have cost this much.
        max_tokens: No model is called once the cases have used this many tokens.
        out: A folder for the CSV files, the report and each finished case, which is not run again.
        workers: How many cases run at once. By default there is one for each core.

    Raises:
        InputError: An argument, a task or its scorer cannot be used. Finished cases are kept.
    """
    return (
        Evaluation(
            suite=Path(suite) if isinstance(suite, os.PathLike) else suite,
            spec=find_site(config, grid, None),
            spending=Spending(prices, max_cost, max_tokens),
            teams=teams,
            models=[model] if isinstance(model, str | Runnable) else model,
            memory=[memory] if isinstance(memory, str) else memory or ["case"],
            seed=seed,
            limit=limit,
            budget=budget or {},
            out=None if out is None else Path(out),
            workers=workers,
        )
        .run(terminal_language.get())
        .rows
    )
