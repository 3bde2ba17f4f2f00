"""One tenant's figures, for Prometheus."""

import math

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, generate_latest

from eneros_llm.site import Site


class Metrics:
    def __init__(self, site: Site) -> None:
        self._site, self._registry = site, CollectorRegistry()
        self._requests = Counter(
            "eneros_requests", "Requests answered", ["route", "status"], registry=self._registry
        )
        self._seconds = Histogram(
            "eneros_request_seconds", "Until the answer began", ["route"], registry=self._registry
        )
        self._gauges = {
            name: Gauge(f"eneros_{name}", meaning, registry=self._registry)
            for name, meaning in {
                "grid_revision": "Rises with each change of the grid",
                "unserved_mw": "Load without supply",
                "min_vm_pu": "The lowest voltage",
                "max_vm_pu": "The highest voltage",
                "max_loading_percent": "The highest loading",
                "violations": "Limits that are broken",
                "approvals_waiting": "Permits that wait for an operator",
                "audit_entries": "The length of the audit",
                "agents_running": "Agents that run under this server's supervision",
                "agents_failed": "Agents that have failed under it",
            }.items()
        }

    def observe(self, route: str, status: int, seconds: float) -> None:
        self._requests.labels(route, status).inc()
        self._seconds.labels(route).observe(seconds)

    def scrape(self, agent_states: list[str]) -> bytes:
        grid = self._site.snapshot()
        figures = {
            **dict(grid.margins),
            "grid_revision": grid.revision,
            "violations": len(grid.violations) if grid.flow.converged else None,
            "approvals_waiting": len(self._site.pending()),
            "audit_entries": self._site.internals.latest_entry(),
            "agents_running": agent_states.count("running"),
            "agents_failed": agent_states.count("failed"),
        }
        for name, gauge in self._gauges.items():
            gauge.set(math.nan if figures[name] is None else figures[name])
        return generate_latest(self._registry)
