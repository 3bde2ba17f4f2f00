"""Times the kernel's work beside a peer doing the same, and prints each ratio and target.

python benchmarks/speed.py [simulate] [n-1] [fdir] [projection] [hosting] [memory]
    [branches-118] [branches-1354] [branches-2869]
"""

import copy
import importlib.util
import random
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from functools import cache, partial
from itertools import product
from typing import Any

import numpy as np
import pandapower as pp
import pandapower.networks
from measuring import Row, in_a_fresh_process, peak_bytes, report, shown, timed, timed_with_cpu
from pandapower.contingency import run_contingency
from rich.console import Console
from rich.progress import track

from eneros_llm import Site
from eneros_llm.config import SafetySettings
from eneros_llm.domain import Margins, Proposal, Proposer
from eneros_llm.gate.judge import judge
from eneros_llm.tools import ToolContext, tool

ROUNDS = 15
CALLS_PER_ROUND = 10
SIMULATE_TARGETS = {"case118": 50, "mv_oberrhein": 50, "case1354pegase": 15, "case9241pegase": 8}
MEMORY_TARGET_GB = 2

Changes = list[dict[str, Any]]


def faster(work: str, ours: float, name: str, peer: float, target: float | None) -> Row:
    wanted, met = (f"{target}x faster", peer / ours >= target) if target else ("", None)
    return Row(work, shown(ours), f"{name} {shown(peer)}", f"{peer / ours:.1f}x", wanted, met)


def within(work: str, ours: float, runpp: float, calls: float) -> Row:
    peer, ratio = f"runpp, no numba {shown(runpp)}", f"{ours / runpp:.1f} calls"
    return Row(work, shown(ours), peer, ratio, f"{calls} calls at most", ours / runpp <= calls)


def race(*rivals: Callable[[], float]) -> list[float]:
    """Each one's best time. They take turns, so that a busy machine slows all of them alike."""
    return np.min([[rival() for rival in rivals] for _ in range(ROUNDS)], axis=0).tolist()


def stock(name: str) -> pp.pandapowerNet:
    return copy.deepcopy(_stock(name))


@cache
def _stock(name: str) -> pp.pandapowerNet:
    return getattr(pandapower.networks, name)()


def change(element: str, index: int, field: str, value: float) -> dict[str, Any]:
    return {"element": element, "index": index, "field": field, "value": value}


def context_of(site: Site) -> ToolContext:
    """What a site's own tool is given, and calls `simulate` on."""
    given = []

    @tool
    def keep_context(ctx: ToolContext) -> Margins:
        """Hands the context out."""
        given.append(ctx)
        return ctx.simulate([])

    site.tools.add(keep_context)
    site.call("keep_context")
    return given[0]


def setpoints(net: pp.pandapowerNet) -> Iterator[Changes]:
    """One generator after another, each moved by up to 10 % of its size."""
    dice, table = random.Random(0), "gen" if len(net.gen) else "load"
    filed = [(index, p_mw) for index, p_mw in net[table].p_mw.items() if p_mw]
    while True:
        index, p_mw = dice.choice(filed)
        yield [change(table, index, "p_mw", p_mw * dice.uniform(0.9, 1.1))]


def switchings(net: pp.pandapowerNet) -> Iterator[Changes]:
    dice, filed = random.Random(0), list(net.switch.closed.items())
    while True:
        index, closed = dice.choice(filed)
        yield [change("switch", index, "closed", not closed)]


def simulate_and_runpp(name: str, draw: Callable[[Any], Iterator[Changes]]) -> list[float]:
    net = stock(name)
    with Site.open(grid=net) as site:
        ctx, ours, theirs = context_of(site), draw(stock(name)), draw(stock(name))

        def runpp() -> float:
            (asked,) = next(theirs)
            table, cell = net[asked["element"]], (asked["index"], asked["field"])
            filed, table.at[cell] = table.at[cell], asked["value"]
            seconds = timed(partial(pp.runpp, net))
            table.at[cell] = filed
            return seconds

        return race(lambda: timed(lambda: ctx.simulate(next(ours)), CALLS_PER_ROUND), runpp)


def solved_voltages(net: pp.pandapowerNet) -> Any:
    return net.res_bus.vm_pu.to_numpy() * np.exp(1j * np.radians(net.res_bus.va_degree.to_numpy()))


def own_model(name: str) -> tuple[float, float] | None:
    """lightsim2grid's own model on the same changes: the seconds, and its worst error in pu."""
    try:
        from lightsim2grid.gridmodel import init_from_pandapower

        pp.runpp(net := stock(name))
        model = init_from_pandapower(net)
        start = model.ac_pf(solved_voltages(net), 10, 1e-8)
    except Exception:  # it is not installed, or refuses the grid in one of many ways
        return None
    if len(start) != len(net.bus):
        return None
    changes, error_pu = setpoints(net), np.abs(np.abs(start) - net.res_bus.vm_pu).max()

    def solve() -> None:
        (asked,) = next(changes)
        move = partial(getattr(model, f"change_p_{asked['element']}"), asked["index"])
        move(asked["value"])
        model.ac_pf(start.copy(), 10, 1e-8)
        move(net[asked["element"]].p_mw.at[asked["index"]])

    return race(lambda: timed(solve, CALLS_PER_ROUND))[0], error_pu


def simulate() -> Iterator[Row]:
    for name, target in SIMULATE_TARGETS.items():
        ours, peer = simulate_and_runpp(name, setpoints)
        yield faster(f"simulate a setpoint, {name}", ours, "runpp", peer, target)
        work = "  lightsim2grid's own model, no checks"
        if own := own_model(name):
            row = faster(work, own[0], "runpp", peer, None)
            yield row._replace(target=f"off by {own[1]:.1g} pu")
        else:
            yield Row(work, "-", "cannot model this grid", "", "", None)
    ours, peer = simulate_and_runpp("mv_oberrhein", switchings)
    yield faster("simulate a switching, mv_oberrhein", ours, "runpp", peer, 25)


def first_study(name: str, q_limits: bool) -> float:
    with Site.open(grid=stock(name)) as site:
        return timed(partial(site.call, "contingency_analysis", enforce_q_limits=q_limits))


def n_minus_1() -> Iterator[Row]:
    grids = (("case118", 100, 3), ("case1354pegase", 20, 1))
    for (name, target, rounds), q_limits in product(grids, (True, False)):
        pp.runpp(net := stock(name))
        cases = {table: {"index": net[table].index} for table in ("line", "trafo", "gen")}
        study, options = partial(first_study, name, q_limits), {"enforce_q_lims": q_limits}
        ours, peer = [study()], []
        for _ in range(rounds):
            peer.append(timed(partial(run_contingency, net, cases, options, options)))
            ours += [study(), study()]
        work = f"first N-1, {name}, Q limits {'held' if q_limits else 'free'}"
        yield faster(work, min(ours), "run_contingency", min(peer), target)


def lightsim_study(name: str) -> Callable[[], object]:
    """lightsim2grid's N-1 from the solved grid, which skips islanding and checks no limit."""
    from lightsim2grid.contingencyAnalysis import ContingencyAnalysisCPP
    from lightsim2grid.network import init_from_pandapower

    pp.runpp(net := stock(name))
    model = init_from_pandapower(net)
    start = model.ac_pf(solved_voltages(net), 10, 1e-8)

    def study() -> None:
        analysis = ContingencyAnalysisCPP(model)
        analysis.add_all_n1()
        analysis.compute(start.copy(), 10, 1e-8)
        analysis.compute_flows()

    return study


def branch_outages(name: str, target: float, rounds: int) -> Iterator[Row]:
    """Each of our times is a first call, on a site just opened."""
    theirs, times = lightsim_study(name), []

    def ours(q_limits: bool) -> list[float]:
        with Site.open(grid=stock(name)) as site:
            asked = {"tables": ["line", "trafo"], "enforce_q_limits": q_limits}
            return [*timed_with_cpu(partial(site.call, "contingency_analysis", **asked))[1:]]

    for _ in range(rounds):
        times.append([timed_with_cpu(theirs)[1:], ours(False), ours(True)])
    (peer, peer_cpu), (free, free_cpu), (held, held_cpu) = np.min(times, axis=0).tolist()
    yield faster(f"N-1 of branches, {name}, Q free", free, "lightsim2grid", peer, target)
    yield faster("  in CPU time", free_cpu, "lightsim2grid", peer_cpu, None)
    yield faster("  with Q limits held", held, "lightsim2grid", peer, target / 2)
    yield faster("  that in CPU time", held_cpu, "lightsim2grid", peer_cpu, None)
    ratio, beside = f"{held / free:.1f} times", f"ours, Q free {shown(free)}"
    yield Row(
        "  that beside our own", shown(held), beside, ratio, "twice at most", held <= 2 * free
    )


def fdir() -> Iterator[Row]:
    net = stock("mv_oberrhein")
    runpp, ours, peer = partial(pp.runpp, stock("mv_oberrhein"), numba=False), [], []
    for line in track(net.line.index, "fdir", console=Console(stderr=True), transient=True):
        with Site.open(grid=net) as site:
            ours.append(timed(partial(site.run, "fdir", {"fault": f"line:{line}"})))
        peer.append(timed(runpp, 3))
    yield within(
        "fdir, median over mv_oberrhein's faults", *map(statistics.median, (ours, peer)), 20
    )


def rated_case118() -> pp.pandapowerNet:
    """The stock case has no ratings, so each line is rated 30 % above its flow, or the median's."""
    pp.runpp(net := stock("case118"))
    net.line["max_i_ka"] = 1.3 * np.maximum(net.res_line.i_ka, net.res_line.i_ka.median())
    return net


def projection() -> Iterator[Row]:
    """Stock case118 has units past their reactive limits, so pandapower must confirm it twice."""
    free = rated_case118()
    free.gen[["min_q_mvar", "max_q_mvar"]] = np.nan
    yield within("projection and confirmation, case118", *projected(free), 3)
    yield within("  as filed, with units past their Q limits", *projected(rated_case118()), 3)


def projected(net: pp.pandapowerNet) -> list[float]:
    """The median seconds of a verdict, and of `runpp`."""
    dice, ours, peer = random.Random(0), [], []
    running, proposer = net.gen[net.gen.p_mw > 0], Proposer(name="bench", authority="operator")
    with Site.open(grid=net) as site:
        grid, safety = site.snapshot(), SafetySettings()
        while len(ours) < 2 * ROUNDS:
            asked = Proposal.of(
                change("gen", index, "p_mw", min(gen.p_mw * dice.uniform(0.6, 1.4), gen.max_p_mw))
                for index, gen in running.iterrows()
            )
            if all(found.rule != "loading" for found in grid.apply(asked.changes).violations):
                continue
            start = time.perf_counter()
            verdict = judge(grid, asked, proposer, safety)
            ours.append(time.perf_counter() - start)
            peer.append(timed(partial(pp.runpp, net, numba=False)))
            if verdict.decision != "adjusted":
                sys.exit(f"A dispatch was {verdict.decision}: {verdict.reasons}")
    return [statistics.median(ours), statistics.median(peer)]


def bisected_mw(net: pp.pandapowerNet, bus: int, sign: int) -> float | None:
    """A bus's capacity by `runpp`: doubling from 1 MW, then halving to 1 %. None if unlimited."""
    probe = pp.create_sgen(net, bus, 0)

    def is_inside(mw: float) -> bool:
        net.sgen.at[probe, "p_mw"] = sign * mw
        try:
            pp.runpp(net)
        except pp.LoadflowNotConverged:
            return False
        loading = max(net.res_line.loading_percent.max(), net.res_trafo.loading_percent.max())
        return bool(loading <= 100 and net.res_bus.vm_pu.between(0.95, 1.05).all())

    low, high = 0.0, 1.0
    while high < 1000 and is_inside(high):
        low, high = high, 2 * high
    while high < 1000 and high - low > 0.01 * low:
        low, high = (mw, high) if is_inside(mw := (low + high) / 2) else (low, mw)
    net.sgen = net.sgen.drop(probe)
    return (low + high) / 2 if high < 1000 else None


def hosting() -> Iterator[Row]:
    """Times are CPU times, which a busy machine changes least."""
    net = stock("mv_oberrhein")
    pp.runpp(net)
    for kind, sign in (("load", -1), ("generation", 1)):
        with Site.open(grid="mv_oberrhein") as site:
            site.call("load_flow")
            start = time.process_time()
            rows = site.call("hosting_capacity", kind=kind).rows
            ours = time.process_time() - start
        console = Console(stderr=True)
        shown_rows = track(rows, "Bisecting", console=console, transient=True, auto_refresh=False)
        start = time.process_time()
        theirs = [bisected_mw(net, row.bus.index, sign) for row in shown_rows]
        peer = time.process_time() - start
        yield faster(f"hosting capacity, {kind}, mv_oberrhein", ours, "bisection", peer, 20)
        pairs = [(row.p_mw or 1e6, mw or 1e6) for row, mw in zip(rows, theirs, strict=True)]
        gap = max(abs(own / other - 1) for own, other in pairs)
        yield Row("  its largest gap to bisection", f"{gap:.2%}", "", "", "1% at most", gap <= 0.01)


def peak_of_study(name: str) -> tuple[float, int, float]:
    """The process's peak memory in GB, the number of outages, and the seconds."""
    with Site.open(grid=name) as site:
        start = time.perf_counter()
        outages = site.call("contingency_analysis").outages
        seconds = time.perf_counter() - start
    return peak_bytes() / 1e9, len(outages), seconds


def memory() -> Iterator[Row]:
    gb, count, seconds = in_a_fresh_process(peak_of_study, "case9241pegase")
    work, took = "peak memory, N-1 on case9241pegase", f"({count:,} outages in {shown(seconds)})"
    yield Row(work, f"{gb:.2f} GB", took, "", f"under {MEMORY_TARGET_GB} GB", gb < MEMORY_TARGET_GB)


PARTS = {
    "simulate": simulate,
    "n-1": n_minus_1,
    "branches-118": partial(branch_outages, "case118", 1, 9),
    "branches-1354": partial(branch_outages, "case1354pegase", 2, 3),
    "branches-2869": partial(branch_outages, "case2869pegase", 2, 1),
    "fdir": fdir,
    "projection": projection,
    "hosting": hosting,
    "memory": memory,
}


if __name__ == "__main__":
    needs_numba = not sys.argv[1:] or not all(p.startswith("branches") for p in sys.argv[1:])
    if needs_numba and not importlib.util.find_spec("numba"):
        sys.exit("The peer is pandapower with numba. Install it with: pip install -e '.[bench]'")
    report(PARTS)
