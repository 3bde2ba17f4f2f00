"""Shares a suite's cases with the site's other workers, through its JetStream queue.

Only names and numbers travel. Each worker makes the case from its own grid and runs its own code.
"""

import asyncio
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from pydantic import Field

from eneros_llm.domain import Value
from eneros_llm.evaluation.case import leave_grid
from eneros_llm.evaluation.cases import MAX_CASES, grid_digest
from eneros_llm.evaluation.jobs import Generated, Job
from eneros_llm.evaluation.pickling import digest, pickled, site_digest
from eneros_llm.evaluation.pool import Pool
from eneros_llm.evaluation.records import Record
from eneros_llm.evaluation.spending import Spending
from eneros_llm.evaluation.suites import suite_named
from eneros_llm.site import Site, SiteSpec


class Brief(Value):
    suite: str
    seed: int = Field(ge=0)
    budget: dict[str, Any]


class Part(Value):
    number: int = Field(ge=0, lt=MAX_CASES)
    team: str


def _edition(site: Site, spec: SiteSpec) -> str:
    """Returns a key that two workers share only if they would get the same results."""
    grid = grid_digest(site.snapshot().network.filed)
    return digest("evaluation", grid, site_digest(spec.settings, spec.home))


class SharedCases:
    """Offers cases to the other workers, and runs here each one that they do not finish first."""

    def __init__(self, site: Site, spec: SiteSpec, brief: Brief) -> None:
        relay = site.internals.services.exchange.relay
        assert relay
        self._queue, self._edition = relay.studies, _edition(site, spec)
        self._brief = brief.model_dump_json().encode()

    def run(
        self, parts: Sequence[Part], here: Callable[[int], Record]
    ) -> Iterator[tuple[int, Record]]:
        bodies = [each.model_dump_json().encode() for each in parts]
        coming = self._queue.share(
            self._edition, self._brief, bodies, here, Record.model_validate_json
        )
        with closing(coming):
            yield from coming


async def serve_cases(site: Site, spec: SiteSpec) -> None:
    """Runs the cases that other processes offer, one at a time, until it is cancelled."""
    relay, net = site.internals.services.exchange.relay, site.snapshot().network.filed
    assert relay
    with (
        tempfile.TemporaryDirectory() as name,
        Pool(1, Spending(None, None, None), is_polite=True) as pool,
    ):
        folder = Path(name)

        def solve(brief: bytes, body: bytes) -> bytes:
            given, part = Brief.model_validate_json(brief), Part.model_validate_json(body)
            suite_named(given.suite)
            if not any(folder.iterdir()):
                leave_grid(net, folder)
            task = Generated(given.suite, given.seed, part.number, folder)
            team = pickled((part.team, None), part.team)
            record = pool.run(Job(task, part.team, team, spec.settings, spec.home, given.budget))
            if not record.is_final:  # the asker may have better luck with the provider
                raise LookupError(record.why)
            return record.model_dump_json(exclude={"files"}).encode()

        edition = await asyncio.to_thread(_edition, site, spec)
        await relay.studies.serve(edition, lambda *given: asyncio.to_thread(solve, *given))
