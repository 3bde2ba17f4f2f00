"""plan_remedy against brute force on plain runpp, and on grids that have collapsed.

python benchmarks/remedies.py [menus] [speed] [collapses]
"""

import itertools
import math
import sys
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import fmean, median

import numpy as np
import pandapower.networks
from measuring import Row, report, shown, timed

from eneros_llm import Site
from eneros_llm.evaluation.generators import Overload, curable_collapse, overloaded_grid, solved

sys.path.append(str(Path(__file__).parents[1] / "tests" / "support"))
from checkers.menus import Enumerator

FIRST_SEED = 1000
"""The search was developed on lower seeds."""
MENU_GRIDS = ("case9", "case14", "case30", "case39", "case118")
MOST_SECS, LEAST_RATIO, LEAST_MENDED = 2, 50, 98
SAMPLED_SETS = 30


def seeded(grids: tuple[str, ...], count: int) -> Iterator[tuple[object, np.random.Generator]]:
    nets = itertools.cycle([getattr(pandapower.networks, name)() for name in grids])
    return ((next(nets), np.random.default_rng(FIRST_SEED + n)) for n in range(count))


def is_executed(site: Site, plan: object) -> bool:
    """Whether the gate takes the proposal unchanged. Only shedding may need an approval."""
    run = site.act(plan.proposal, approve=plan.proposal.allow_outage)
    return run.status == "completed" and all(v.decision == "accepted" for v in run.verdicts)


def timed_plan(site: Site, **arguments: object) -> tuple[object, float]:
    start = time.perf_counter()
    return site.call("plan_remedy", **arguments), time.perf_counter() - start


def menus() -> Iterator[Row]:
    equal = proven = executed = 0
    for net, rng in seeded(MENU_GRIDS, 100):
        case = overloaded_grid(net, rng, actions=4, steps=3, outages=2)
        least = Enumerator(case.net, case.actions, case.outages).least_cost()
        with Site.open(grid=case.net) as site:
            plan = site.call("plan_remedy", actions=case.actions, outages=case.outages)
            equal += plan.cleared and math.isclose(plan.cost, least)
            proven += plan.proven
            executed += is_executed(site, plan)
    for what, count in (("the least cost", equal), ("proven", proven), ("executed", executed)):
        yield Row(f"Small menus: {what}", f"{count} of 100", "runpp", "", "100", count == 100)


def cheaper_sets(case: Overload, cost: float) -> np.ndarray:
    """Returns the options, counted from 1, of every set that costs less."""
    costs = np.zeros(())
    for action in case.actions:
        costs = np.add.outer(costs, [0, *(option["cost"] for option in action["options"])])
    return np.argwhere(costs < cost - 1e-6)


def speed() -> Iterator[Row]:
    """The peer must solve every cheaper set first. Its time is that of a sample of them."""
    ours, ratios, counts, proven, good = [], [], [], 0, 0
    for net, rng in seeded(("case39",), 20):
        case = overloaded_grid(net, rng)
        with Site.open(grid=case.net) as site:
            plan, seconds = timed_plan(site, actions=case.actions, outages=case.outages)
            good += plan.cleared and is_executed(site, plan)
        ours.append(seconds)
        peer, cheaper = (
            Enumerator(case.net, case.actions, case.outages),
            cheaper_sets(case, plan.cost),
        )
        each = fmean(timed(partial(peer.clears, at)) for at in rng.choice(cheaper, SAMPLED_SETS))
        ratios.append(each * (len(cheaper) + 1) / ours[-1])
        counts.append(len(cheaper))
        proven += plan.proven
    slowest, ratio = max(ours), median(ratios)
    yield Row("case39: cleared and executed", f"{good} of 20", "", "", "20", good == 20)
    yield Row("case39: proven", f"{proven} of 20", "", "", "", None)
    yield Row("case39: slowest", shown(slowest), "", "", f"{MOST_SECS} s", slowest < MOST_SECS)
    peer_work, target = f"runpp on {median(counts):,.0f} sets", f"{LEAST_RATIO}x"
    yield Row(
        "case39: median",
        shown(median(ours)),
        peer_work,
        f"{ratio:.0f}x",
        target,
        ratio >= LEAST_RATIO,
    )
    least, reaching = int(np.argmin(ratios)), sum(each >= LEAST_RATIO for each in ratios)
    peer_work = f"runpp on {counts[least]:,} sets"
    yield Row("case39: least ratio", shown(ours[least]), peer_work, f"{min(ratios):.1f}x", "", None)
    yield Row(f"case39: at {target} or more", f"{reaching} of 20", "", "", "", None)


def collapses() -> Iterator[Row]:
    mended, seconds = 0, []
    for net, rng in seeded(("case118", "case89pegase"), 100):
        case = curable_collapse(net, rng)
        with Site.open(grid=case.net) as site:
            plan, taken = timed_plan(site, max_moves=10)
            seconds.append(taken)
            changes = [change.model_dump() for change in plan.changes]
            is_cure = len(changes) <= 10 and solved(case.net, changes) is not None
            mended += is_cure and is_executed(site, plan)
    target = f"{LEAST_MENDED}"
    yield Row("Collapses mended", f"{mended} of 100", "", "", target, mended >= LEAST_MENDED)
    yield Row("Collapses: median", shown(median(seconds)), "", "", "", None)
    yield Row("Collapses: slowest", shown(max(seconds)), "", "", "", None)


if __name__ == "__main__":
    report({"menus": menus, "speed": speed, "collapses": collapses})
