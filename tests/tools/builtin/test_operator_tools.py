import pytest

from eneros_llm import EnerosError

from grids import ring, ring_with_plant, stock


def test_states_and_extremes_match_pandapower(open_site):
    site = open_site(stock("case9"))
    net = site.export()
    bus, line = site.call("element_state", elements="bus:4,line:6").elements
    assert bus.readings["vm_pu"] == pytest.approx(net.res_bus.vm_pu[4])
    assert line.readings["loading_percent"] == pytest.approx(net.res_line.loading_percent[6])
    assert (
        site.call("find_extreme", what="lowest_voltage").ranked[0].element.index
        == net.res_bus.vm_pu.idxmin()
    )
    assert (
        len(site.call("loaded_above", percent=30).ranked)
        == (net.res_line.loading_percent > 30).sum()
    )
    totals = site.call("grid_totals")
    assert totals.generation_mw + totals.infeed_mw == pytest.approx(315 + totals.losses_mw)


def test_an_unrated_line_is_never_given_a_loading(open_site):
    site = open_site(stock("case33bw"))
    assert (
        "loading_percent"
        not in site.call("element_state", elements=["line:0"]).elements[0].readings
    )
    assert "none has a rating: line:0" in site.call("find_extreme", what="most_loaded_line").summary


def test_a_length_is_told_only_where_the_grid_has_lengths(open_site):
    net = stock("case9")
    assert "km" not in open_site(net).call("element_state", elements="line:0").summary
    net.line.loc[1, "length_km"] = 1.2
    assert "length 1.000 km" in open_site(net).call("element_state", elements="line:0").summary


def test_a_name_that_repeats_the_id_is_left_out(open_site):
    net = stock("case9")
    net.bus["name"] = [0, "1", "Mill", *range(4, 10)]
    told = open_site(net).call("element_state", elements="bus:0,bus:1,bus:2,bus:3").summary
    labels = [line.split(" is ")[0] for line in told.splitlines()]
    assert labels == ["bus:0", "bus:1", "bus:2 (Mill)", "bus:3 (4)"]


def test_broken_limits_are_told_apart_in_a_list(open_site):
    net = stock("case9")
    net.line.loc[[0, 6], "max_loading_percent"] = 10
    report = open_site(net).call("check_constraints")
    assert len(report.violations) == 2
    assert report.summary.removesuffix(".").split("; ") == [str(v) for v in report.violations]


def test_supply_is_traced_both_ways(open_site):
    traced = open_site(ring()).call("trace_supply", element="switch:2")
    assert ([str(load) for load in traced.feeds], traced.feeds_mw) == (["load:1", "load:2"], 2)
    assert "from ext_grid:0 through trafo:0, line:0" in traced.summary


@pytest.mark.parametrize(
    ("arguments", "asked"),
    [
        ({"element": "sgen:0", "how": "to", "amount": 2}, "set sgen:0 p_mw to 4"),
        (
            {"element": "sgen:0", "how": "down", "amount": 10, "unit": "%"},
            "set sgen:0 p_mw to 0.45",
        ),
        ({"element": "sgen:0", "how": "up", "amount": 1, "unit": "Mvar"}, "set sgen:0 q_mvar to 2"),
        ({"element": "trafo:0", "how": "down"}, "set trafo:0 tap_pos to -1"),
        (
            {"element": "ext_grid:0", "how": "to", "amount": 112.2, "unit": "kV"},
            "set ext_grid:0 vm_pu to 1.02",
        ),
    ],
)
def test_a_setpoint_in_words_is_what_really_flows(open_site, arguments, asked):
    net = ring_with_plant()
    net.sgen.scaling = 0.5
    assert open_site(net).call("set_value", **arguments).proposal.actions() == [asked]


@pytest.mark.parametrize(
    "arguments",
    [
        {"element": "sgen:0", "how": "up"},
        {"element": "trafo:0", "how": "to", "amount": 1, "unit": "MW"},
    ],
)
def test_a_setpoint_that_is_incomplete_is_asked_about(open_site, arguments):
    with pytest.raises(EnerosError):
        open_site(ring_with_plant()).call("set_value", **arguments)


def test_a_what_if_only_simulates(open_site):
    site = open_site(ring())
    assert site.call("what_if_operate", elements=["line:1"], action="open").after.unserved_mw == 2
    assert (
        "closed loop"
        in site.call("what_if_operate", elements=["switch:13"], action="close").summary
    )
    assert site.call("what_if_demand", how="up", percent=300).violations
    assert len(site.audit()) == 1


def test_history_tells_what_the_control_room_knows_and_no_more(open_site):
    site = open_site(ring())
    site.run("fdir", {"fault": "line:1", "stuck": ["switch:3", "switch:9"]})
    site.tag("switch:8", "painting")
    story = site.call("recent_events", element="switch:4")
    assert all(
        words in story.summary for words in ["tripped: open switch:0", "switch:3 did not move"]
    )
    assert "开关3拒动" in story.summary_zh
    assert "switch:9" not in site.call("recent_events").summary
    assert "painting" not in story.summary
