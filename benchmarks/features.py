"""Times each feature through Python, HTTP, MCP and the terminal, on a grid and one ten times it.

Name interfaces, features or both to run only those, as in `features.py python http fdir`.
"""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import reduce
from pathlib import Path
from typing import Any, NamedTuple

import httpx
import pandapower as pp
from anyio.from_thread import start_blocking_portal
from mcp import ClientSession, StdioServerParameters, stdio_client
from measuring import hush, shown, timed
from pandapower.toolbox import merge_nets
from server import server

from eneros_llm import Site
from eneros_llm.grid import load_grid

TOKEN = "benchmark-" + "0" * 32
PROGRAM = [sys.executable, "-m", "eneros_llm"]
TIMES_LARGER = 10


class Feature(NamedTuple):
    name: str
    family: str
    given: dict[str, Any] = {}  # noqa: RUF012
    is_workflow: bool = False


_LOAD = {"element": "load", "index": 5, "field": "scaling", "value": 1.01}
FEATURES = (
    Feature("load_flow", "meshed"),
    Feature("query_grid", "meshed", {"table": "line", "order_by": "loading_percent", "limit": 50}),
    Feature("simulate", "meshed", {"scale": [{"table": "load", "factor": 1.01}]}),
    Feature("explain", "meshed", {"element": "line:5"}),
    Feature("contingency_analysis", "meshed"),
    Feature("hosting_capacity", "meshed", {"buses": list(range(10, 30))}),
    Feature("optimal_power_flow", "meshed"),
    Feature("relieve_violations", "meshed"),
    Feature("economic_dispatch", "meshed"),
    Feature("unit_commitment", "meshed"),
    Feature("query_reserve", "meshed"),
    Feature("assess_health", "meshed"),
    Feature("short_circuit", "radial", {"infeed_mva": 1000}),
    Feature("trace_supply", "radial", {"element": "load:5"}),
    Feature("plan_remedy", "radial"),
    Feature("reconfigure", "radial"),
    Feature("fault_sweep", "radial"),
    Feature("reliability", "radial"),
    Feature("plan_outage", "radial", {"element": "line:5"}),
    Feature("shed_load", "radial", {"mw": 2}),
    Feature("forecast_load", "radial"),
    Feature("shift_report", "radial"),
    Feature("act", "radial", {"changes": [_LOAD]}, is_workflow=True),
    Feature("operations", "radial", is_workflow=True),
    Feature("fdir", "radial", {"fault": "line:5"}, is_workflow=True),
)
Caller = Callable[[Feature], object]


def grids(family: str) -> tuple[pp.pandapowerNet, pp.pandapowerNet]:
    """The meshed ones are real. The large radial one is ten of the small one, side by side."""
    if family == "meshed":
        return load_grid("iceland"), load_grid("GBnetwork")
    small = load_grid("1-MV-comm--0-sw")
    for table in ("profiles", "measurement", "substation", "loadcases"):
        del small[table]
    small = pp.from_json_string(pp.to_json(small), convert=True)

    def beside(one: pp.pandapowerNet, other: pp.pandapowerNet) -> pp.pandapowerNet:
        return merge_nets(one, other, validate=False, net2_reindex_log_level=None)

    return small, reduce(beside, [small] * TIMES_LARGER)


@contextmanager
def python(file: Path) -> Iterator[Caller]:
    with Site.open(grid=file) as site:
        yield lambda f: site.run(f.name, f.given) if f.is_workflow else site.call(f.name, **f.given)


@contextmanager
def http(file: Path) -> Iterator[Caller]:
    os.environ["ENEROS_TOKEN"], headers = TOKEN, {"Authorization": f"Bearer {TOKEN}"}
    with (
        server(file.parent, "--grid", str(file)) as url,
        httpx.Client(base_url=url, headers=headers, timeout=None, trust_env=False) as client,
    ):

        def call(feature: Feature) -> None:
            path, body = f"api/tools/{feature.name}", feature.given
            if feature.is_workflow:
                path, body = "api/runs", {"workflow": feature.name, "input": body}
            client.post(path, json=body).raise_for_status()

        yield call


@contextmanager
def mcp(file: Path) -> Iterator[Caller]:
    words = [*PROGRAM[1:], "mcp", "--grid", str(file)]
    process = StdioServerParameters(command=PROGRAM[0], args=words, env=dict(os.environ))
    with (
        start_blocking_portal() as portal,
        Path(os.devnull).open("w") as log,
        portal.wrap_async_context_manager(stdio_client(process, log)) as streams,
        portal.wrap_async_context_manager(ClientSession(*streams)) as session,
    ):
        portal.call(session.initialize)
        portal.call(session.list_tools)

        def call(feature: Feature) -> None:
            name = "propose" if feature.is_workflow else feature.name
            if (result := portal.call(session.call_tool, name, feature.given)).is_error:
                raise RuntimeError(result.content)

        yield call


@contextmanager
def terminal(file: Path) -> Iterator[Caller]:
    def call(feature: Feature) -> None:
        pairs = [f"{key}={json.dumps(value)}" for key, value in feature.given.items()]
        line = [*PROGRAM, "run" if feature.is_workflow else "tool", feature.name, *pairs]
        ended = subprocess.run([*line, "--grid", file], capture_output=True, text=True, check=False)
        if ended.returncode in (1, 2):  # a run that is escalated has still done its work
            raise RuntimeError(ended.stderr or ended.stdout)

    yield call


INTERFACES: dict[str, Callable[[Path], AbstractContextManager[Caller]]] = {
    each.__name__: each for each in (python, http, mcp, terminal)
}


def measure(family: str, features: list[Feature], interfaces: list[str]) -> None:
    """Prints a row for each feature. Its cells are first calls, in turn on one open site."""
    seconds = {feature.name: dict[str, list[float]]() for feature in features}
    with tempfile.TemporaryDirectory() as folder:
        for net in grids(family):
            pp.to_json(net, file := Path(folder, "grid.json"))
            for interface in interfaces:
                print(f"{len(net.bus):,} buses, through {interface}", file=sys.stderr)
                with INTERFACES[interface](file) as call:
                    for feature in features:
                        if interface != "mcp" or feature.name == "act" or not feature.is_workflow:
                            took = timed(lambda: call(feature))  # noqa: B023
                            seconds[feature.name].setdefault(interface, []).append(took)
    for name, found in seconds.items():
        cells = (", ".join(map(shown, found.get(each, ()))) for each in interfaces)
        print(f"{name:<22}" + "".join(f"{cell:>20}" for cell in cells), flush=True)


def main() -> None:
    asked, names = set(sys.argv[1:]), [feature.name for feature in FEATURES]
    if unknown := asked - {*INTERFACES, *names}:
        sys.exit(
            f"Nothing is called {min(unknown)}. Choose from: {', '.join([*INTERFACES, *names])}."
        )
    hush()
    interfaces = [each for each in INTERFACES if each in asked] or [*INTERFACES]
    chosen = [each for each in FEATURES if each.name in asked] or FEATURES
    print(f"{'Small, large':<22}" + "".join(f"{each:>20}" for each in interfaces))
    for family in dict.fromkeys(feature.family for feature in chosen):
        measure(family, [each for each in chosen if each.family == family], interfaces)


if __name__ == "__main__":
    main()
