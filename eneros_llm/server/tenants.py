"""The sites that one server has open: one for each tenant, shared by all of its callers."""

import asyncio
import logging
from collections.abc import Callable, Iterable
from contextlib import AsyncExitStack
from contextvars import Context
from time import monotonic

from anyio import to_thread

from eneros_llm.domain import EnerosError
from eneros_llm.runtime import Supervisor
from eneros_llm.server.limits import Refusal, RequestLimits
from eneros_llm.server.metrics import Metrics
from eneros_llm.server.work import Work
from eneros_llm.site import Site

log = logging.getLogger(__name__)

POLL_SECS = 0.1


class Tenant:
    """An open site, with its supervisor, its queues of work and its metrics."""

    def __init__(self, site: Site, supervisor: Supervisor | None, limits: RequestLimits) -> None:
        self.site, self.supervisor = site, supervisor
        self.work, self.metrics = Work(site.internals, limits.work_in_hand), Metrics(site)
        self._looking, self._latest, self._looked_at = asyncio.Lock(), 0, -POLL_SECS

    async def latest_entry(self) -> int:
        """Returns the audit's last seq, from any process. One query serves all open streams."""
        async with self._looking:
            if monotonic() - self._looked_at >= POLL_SECS:
                self._latest = await to_thread.run_sync(self.site.internals.latest_entry)
                self._looked_at = monotonic()
            return self._latest


class Tenants:
    """The tenants of one server. Each is opened when it is first wanted."""

    def __init__(
        self,
        open_site: Callable[[str | None], Site],
        supervise: Callable[[Site], Supervisor] | None = None,
        limits: RequestLimits | None = None,
    ) -> None:
        self._open_site, self._supervise = open_site, supervise
        self.limits = limits or RequestLimits()
        self._openings: dict[str | None, asyncio.Task[Tenant]] = {}
        self._open: list[Tenant] = []
        self._held = AsyncExitStack()
        self.is_closing = False

    async def start(self, names: Iterable[str | None]) -> None:
        for name in names:
            await self._ensure_opening(name)

    async def get(self, name: str | None) -> Tenant:
        try:
            return await self._ensure_opening(name)
        except EnerosError as error:
            # The cause may name other tenants, so it is for the owner alone.
            log.warning("The tenant %s cannot be opened. %s", name, error)
            raise Refusal(503, "Your site cannot be opened. The server's log says why.") from None

    @property
    def commands_in_hand(self) -> int:
        return sum(tenant.work.command_count for tenant in self._open)

    @property
    def refuses_tool_calls(self) -> bool:
        return any(each.work.is_full or each.work.tools.is_clogged for each in self._open)

    @property
    def longest_tool_wait_secs(self) -> float:
        return max((each.work.tools.longest_wait_secs for each in self._open), default=0)

    def stop_tool_calls(self) -> None:
        for tenant in self._open:
            tenant.work.stop_tool_calls()

    def check_files(self) -> None:
        for tenant in [*self._open]:
            tenant.site.internals.check_files()

    async def close(self) -> None:
        self.is_closing = True
        await asyncio.gather(*self._openings.values(), return_exceptions=True)
        await self._held.aclose()

    def _ensure_opening(self, name: str | None) -> asyncio.Future[Tenant]:
        if name not in self._openings:
            # In a context of its own, or the agents would work for the first caller for ever.
            self._openings[name] = asyncio.create_task(self._open_tenant(name), context=Context())
        return asyncio.shield(self._openings[name])

    async def _open_tenant(self, name: str | None) -> Tenant:
        try:
            async with AsyncExitStack() as held:
                site = held.enter_context(await to_thread.run_sync(self._open_site, name))
                # A crash may have left a switching order half done. Nothing is approved here.
                await to_thread.run_sync(site.resume)
                supervisor = None
                if self._supervise:
                    supervisor = await to_thread.run_sync(self._supervise, site)
                    await held.enter_async_context(supervisor)
                self._held.push_async_exit(held.pop_all())
        except BaseException:
            del self._openings[name]
            raise
        self._open.append(tenant := Tenant(site, supervisor, self.limits))
        return tenant
