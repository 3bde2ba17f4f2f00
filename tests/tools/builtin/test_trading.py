from itertools import product

import numpy as np
import pandapower as pp
import pytest

from eneros_llm import EnerosError

from grids import change, stock
from inputs.fleets import add_store, add_unit, plant, write_prices


def signed(report, unit):
    by_time = {
        b.time: b.mw * (1 if b.side == "sell" else -1) for b in report.bids if str(b.unit) == unit
    }
    step = np.timedelta64(int(report.period_hours * 60), "m").item()
    return [by_time.get(report.start + n * step, 0) for n in range(report.periods)]


def best_arbitrage(prices, efficiency, most_mw=2):
    """Over every sequence of whole MWh in a store of 4 MWh that starts and ends with 2."""
    levels = np.array([(2, *inner, 2) for inner in product(range(5), repeat=len(prices) - 1)])
    gains = np.diff(levels)
    p_mw = np.where(gains > 0, -gains / efficiency, -gains * efficiency)
    return (p_mw @ prices)[(np.abs(gains) <= most_mw).all(axis=1)].max()


@pytest.mark.parametrize("seed", range(5))
def test_bids_match_enumeration_with_negative_prices_too(seed, open_site, tmp_path):
    rng = np.random.default_rng(seed)
    prices, net = rng.permutation([-80, -60, -30, *rng.integers(-20, 120, 4)]), plant(5, None)
    add_store(net, 2, 4, efficiency_percent=80)
    net.storage["min_p_mw"], net.storage["max_p_mw"] = -2 * 0.8, 2 / 0.8
    add_unit(net, 1, 4, 40, p_mw=2, max_ramp_mw_per_min=1 / 60)
    outputs = np.array(list(product(range(1, 5), repeat=len(prices))))
    ramped = outputs[(np.abs(np.diff(outputs, prepend=2)) <= 1).all(axis=1)]
    best = best_arbitrage(prices, 0.8) + (ramped @ (prices - 40)).max()

    report = open_site(net).call("plan_bids", prices=write_prices(tmp_path, prices))
    earned = np.dot(signed(report, "storage:0"), prices) + np.dot(
        signed(report, "sgen:0"), prices - 40
    )
    assert (report.profit, earned) == pytest.approx((best, best), abs=0.01)
    assert report.stores[0].stored_mwh[-1] == pytest.approx(2)
    assert report.cutbacks == ()


def test_bids_on_one_zones_hours_ending_are_for_the_hours_that_they_end(open_site, tmp_path):
    net, prices = plant(0, None), {4: 5, 18: 300}
    add_store(net, 2, 4)
    rows = [
        f"2024-06-13,{hour:02}:00,{zone},{prices.get(hour, 40) if zone == 2 else 40}"
        for hour, zone in product(range(1, 25), (1, 2))
    ]
    (path := tmp_path / "prices.csv").write_text("\n".join(["Date,Hour Ending,Zone,Price", *rows]))
    report = open_site(net).call("plan_bids", prices=path, column=2, timezone="America/Chicago")
    traded = {b.time.isoformat(): b.side for b in report.bids if b.price != 40}
    assert traded == {"2024-06-13T03:00:00-05:00": "buy", "2024-06-13T17:00:00-05:00": "sell"}


def test_a_weak_line_cuts_the_bids_back_and_the_rest_is_rescheduled(open_site, tmp_path):
    net, prices = plant(0, None, line_mw=1), np.array([10, 20, 90, 70, 30, 60])
    add_store(net, 2, 4, bus=1)
    report = open_site(net).call("plan_bids", prices=write_prices(tmp_path, prices))
    assert report.profit == pytest.approx(best_arbitrage(prices, 1, most_mw=1), rel=2e-3)
    assert report.unconstrained_profit == pytest.approx(best_arbitrage(prices, 1))
    assert "line:0 loading" in report.summary
    for p_mw in {max(signed(report, "storage:0")), min(signed(report, "storage:0"))}:
        net.storage["p_mw"] = -p_mw
        pp.runpp(net, numba=False)
        assert net.res_line.loading_percent[0] == pytest.approx(100, abs=0.05)


def test_generators_bid_no_more_than_a_meshed_grid_can_carry(open_site, tmp_path):
    site = open_site(stock("case9"))
    report = site.call("plan_bids", prices=write_prices(tmp_path, [5, 20, 90]))
    assert 0 < report.profit < report.unconstrained_profit
    for outputs in zip(signed(report, "gen:0"), signed(report, "gen:1"), strict=True):
        changes = [
            {"element": "gen", "index": n, "field": "p_mw", "value": p}
            for n, p in enumerate(outputs)
        ]
        assert site.act(changes).reasons == []


def test_a_period_with_no_price_has_no_bid(open_site, tmp_path):
    add_store(net := plant(5, None), 2, 4)
    report = open_site(net).call(
        "plan_bids", prices=write_prices(tmp_path, [10, np.nan, 12, 90, 80])
    )
    assert signed(report, "storage:0") == pytest.approx([-2, 0, 0, 2, 0])
    assert "no price, and no bid, for 1 period." in report.summary


def test_of_a_long_series_that_is_over_the_last_hours_are_taken(open_site, tmp_path):
    add_store(net := plant(5, None), 2, 4)
    write_prices(tmp_path, np.tile([10, 90], 20), step="30min")
    site = open_site(net, "[data]\nprices = 'prices.csv'\n[dispatch]\nbid_hours = 2")
    report = site.call("plan_bids")
    assert (f"{report.start:%H:%M}", report.periods, report.profit) == (
        "18:00",
        4,
        pytest.approx(160),
    )


def test_too_long_a_horizon_is_refused_in_both_languages(open_site, tmp_path, monkeypatch):
    monkeypatch.setattr("eneros_llm.planning.scheduling.model.problem.MAX_CELLS", 3)
    add_store(net := plant(5, None), 2, 4)
    write_prices(tmp_path, [10, 90, 10, 90])
    report = open_site(net, "[data]\nprices = 'prices.csv'").call("plan_bids")
    assert "Lower [dispatch] bid_hours" in report.summary
    assert "请调小 [dispatch] bid_hours" in report.summary_zh


def test_what_is_missing_is_named(open_site, tmp_path):
    site = open_site(plant(5))
    assert "[data] prices" in site.call("plan_bids").summary
    report = site.call("plan_bids", prices=write_prices(tmp_path, [10, 20, 30]))
    assert (report.profit, report.bids) == (None, ())
    assert "nothing to bid with" in report.summary
    with pytest.raises(EnerosError, match=r"absent\.csv"):
        site.call("plan_bids", prices=tmp_path / "absent.csv")


def test_bids_keep_to_the_n_minus_1_rule_if_it_is_on(open_site, tmp_path):
    net = plant(20, None, line_mw=3)
    net.line["parallel"] = 2
    add_store(net, 5, 20, bus=1)
    site = open_site(net, "[safety]\nn_minus_1 = true\n")
    report = site.call("plan_bids", prices=write_prices(tmp_path, [10, 90]))
    bought, sold = signed(report, "storage:0")
    assert (bought, sold) == pytest.approx((-3, 3), abs=0.02)
    assert "after the loss of line:0" in report.summary
    assert site.act([change("storage:0", "p_mw", -bought)]).verdicts[-1].decision == "accepted"
