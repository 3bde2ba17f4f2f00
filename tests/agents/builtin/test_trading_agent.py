import math
from datetime import datetime

import pytest

from eneros_llm import Clock, Pipeline, Replay
from eneros_llm.agents.builtin.trading import TradingAgent

from grids import ring, sunny_ring
from inputs.fleets import add_store, plant, write_prices

PRICED = "[data]\nprices = 'prices.csv'\n"


def test_outside_a_replay_it_reports_bids_and_moves_nothing(open_site, tmp_path):
    add_store(net := plant(5, None), 2, 4)
    write_prices(tmp_path, [10, 90])
    run = open_site(net, PRICED).run(Pipeline().stage(TradingAgent()))
    report = run.reports["trading"]
    assert (run.status, run.steps, report["profit"]) == ("completed", [], pytest.approx(160))
    assert [(bid["side"], bid["mw"]) for bid in report["bids"]] == [("buy", 2), ("sell", 2)]


@pytest.mark.parametrize(("toml", "said"), [(None, "no prices"), (PRICED, "prices.csv")])
def test_with_no_prices_it_says_so_and_succeeds(toml, said, open_site):
    run = open_site(ring(), toml).run(Pipeline().stage(TradingAgent()))
    assert (run.status, said in run.reports["trading"]["summary"]) == ("completed", True)


@pytest.mark.parametrize("bid_hours", [48, 2])
async def test_under_replay_the_store_follows_the_bids_and_then_rests(
    bid_hours, open_site, tmp_path
):
    add_store(net := sunny_ring(), 1, 2, bus=1, efficiency_percent=90)
    write_prices(tmp_path, [-20, 90, 10, 80], start="2016-06-01 01:00")
    toml = f"{PRICED}[dispatch]\nbid_hours = {bid_hours}"
    site, seen = open_site(net, toml, clock=Clock(speed=math.inf)), []
    replay = Replay(start=datetime(2016, 6, 1))
    async with site.supervise([TradingAgent()], replay=replay) as supervisor:
        for _ in range(6):
            await supervisor.run_for(3600)
            seen.append(site.snapshot().value("storage:0", "p_mw"))
    assert [math.copysign(1, p_mw) if p_mw else 0 for p_mw in seen] == [1, -1, 1, -1, 0, 0]
    assert site.snapshot().value("storage:0", "soc_percent") == pytest.approx(50, abs=0.01)
