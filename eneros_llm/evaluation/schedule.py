"""Takes each entry through each case on the workers, and skips what an earlier run finished."""

import threading
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, as_completed
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from eneros_llm.domain import Case
from eneros_llm.evaluation.cases import CaseSource
from eneros_llm.evaluation.entries import Entry
from eneros_llm.evaluation.jobs import Job
from eneros_llm.evaluation.pickling import digest, site_digest
from eneros_llm.evaluation.pool import Pool
from eneros_llm.evaluation.records import ModelUsage, Record, RecordFolder
from eneros_llm.evaluation.sharing import Part, SharedCases
from eneros_llm.evaluation.spending import Spending
from eneros_llm.i18n import Text
from eneros_llm.tools.progress import progress

_OUTAGES_IN_A_ROW = 3


@dataclass
class Result:
    """One entry's case. Its record comes when the case has been run."""

    number: int
    case: CaseSource
    entry: Entry
    key: str
    earlier: "Result | None"
    """The case whose memory it starts with."""
    record: Future[Record] = field(default_factory=Future)
    is_resumed: bool = False
    lost_usage: list[dict[str, ModelUsage]] = field(default_factory=list)


@dataclass
class Schedule:
    """Runs the cases in order, so that teams can be compared wherever it stops."""

    pool: Pool
    folder: RecordFolder
    spending: Spending
    home: Path
    budget: dict[str, Any]
    shared: SharedCases | None = None
    _outages: Counter[str] = field(default_factory=Counter)
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def run(self, cases: Sequence[CaseSource], entries: Sequence[Entry]) -> list[Result]:
        """Returns the results, each with its record.

        Raises:
            EnerosError: A task cannot be set up or scored. The finished cases are kept.
        """
        results, to_do = self._listed(cases, entries), list[Result]()
        for result in results:
            if record := self.folder.read(result.key):
                result.lost_usage = [*record.lost_usage, *[record.usage] * bool(record.usage)]
                for usage in result.lost_usage:
                    self.spending.add(usage)
            is_due = result.earlier and not result.earlier.is_resumed  # its memory may differ
            if record and record.is_final and not is_due:
                result.record.set_result(record)
                result.is_resumed = True
            else:
                to_do.append(result)
        threads = ThreadPoolExecutor(self.pool.size)
        with progress(Text("Cases"), len(to_do)) as advance:
            try:
                for work in as_completed([*map(threads.submit, self._work(to_do, advance))]):
                    work.result()
            finally:
                threads.shutdown(wait=False, cancel_futures=True)
                for result in to_do:
                    result.record.cancel()
        return results

    def _listed(self, cases: Sequence[CaseSource], entries: Sequence[Entry]) -> list[Result]:
        sites = {each.label: site_digest(each.settings, self.home) for each in entries}
        results, latest = list[Result](), dict[str, Result]()
        for number, case in enumerate(cases):
            for entry in entries:
                earlier = latest.get(entry.label) if entry.memory == "on" else None
                parts = case.digest, entry.digest, sites[entry.label], earlier and earlier.key
                key = digest(repr((entry.label, *parts, sorted(self.budget.items()))))
                results.append(Result(number, case, entry, key, earlier))
                latest[entry.label] = results[-1]
        return results

    def _work(
        self, to_do: list[Result], advance: Callable[[int], None]
    ) -> list[Callable[[], None]]:
        """Returns the calls that get each result its record."""

        def finish(result: Result, record: Record) -> None:
            record = record.model_copy(update={"lost_usage": result.lost_usage})
            self.folder.keep(result.key, record)
            result.record.set_result(record)
            with self._lock:
                advance(1)

        def alone(result: Result) -> Callable[[], None]:
            return lambda: finish(result, self._record(result))

        def with_others(shared: SharedCases, lane: list[Result]) -> Callable[[], None]:
            def share() -> None:
                parts = [Part(number=each.number, team=str(each.entry.name)) for each in lane]
                for at, record in shared.run(parts, lambda at: self._record(lane[at])):
                    finish(lane[at], record)

            return share

        if not self.shared:
            return [*map(alone, to_do)]
        named, size = [each for each in to_do if each.entry.name], self.pool.size
        lanes = [with_others(self.shared, named[at::size]) for at in range(size)]
        return [*lanes, *(alone(each) for each in to_do if not each.entry.name)]

    def _record(self, result: Result) -> Record:
        entry, remembered, earlier = result.entry, list[Case](), result.earlier
        while earlier:
            if not (before := earlier.record.result()).is_final:
                why = Text("the case before it, whose memory it needs, was not finished")
                return Record(status="skipped", why=why)
            remembered[:0], earlier = before.learnt, earlier.earlier
        if self._outages[entry.label] >= _OUTAGES_IN_A_ROW:
            why = Text("its provider was down for {n} cases in a row", n=_OUTAGES_IN_A_ROW)
            return Record(status="outage", why=why)
        job = Job(
            result.case.task(),
            entry.label,
            entry.team,
            entry.settings,
            self.home,
            self.budget,
            entry.memory,
            tuple(remembered),
        )
        record = self.pool.run(job)
        with self._lock:
            self._outages[entry.label] = (self._outages[entry.label] + 1) * (
                record.status == "outage"
            )
        return record
