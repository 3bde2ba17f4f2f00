import json

import pandapower as pp
import pytest

from eneros_llm.domain import InputError

from grids import ring, ring_with_plant, stock, substation

UNSOLVABLE = {"scale": [{"table": "load", "factor": 1e4}]}


@pytest.fixture
def ask(open_site):
    return lambda net, table, **more: open_site(net).call("query_grid", table=table, **more)


def test_a_list_says_what_was_understood_and_how_many_match(ask):
    found = ask(ring(), "line", where=["loading_percent>15", "feeder=bus:2"])
    assert [row["element"] for row in found.rows] == ["line:0", "line:1"]
    first, _, *table = found.summary.splitlines()
    assert first == (
        "Lines with loading > 15 %, on the feeder of bus:2, that is switch:0, "
        "by loading from the highest: 2 of 7."
    )
    cells = [cell.strip() for cell in table[2].strip("|").split("|")]
    assert cells == ["line:0", f"{found.rows[0]['loading_percent']:.1f} %"]
    assert "7 个中有 2 个" in found.summary_zh


def test_one_row_is_a_sentence_with_the_figures_that_go_together(ask):
    found = ask(ring(), "bus", where=["element=7"], fields=["vm_kv"])
    assert found.summary == "bus:7: voltage 110.00 kV, 1.0000 pu."


def test_a_long_answer_is_cut_and_says_so(ask):
    found = ask(stock("mv_oberrhein"), "line", fields=["length_km", "feeder"], limit=200)
    shown = found.summary.count("| line:")
    assert (found.count, len(found.rows)) == (181, 181)
    assert len(found.summary) <= 1100
    assert found.summary.endswith(f"{181 - shown} more rows are left off.")


def test_an_extreme_names_its_element_and_a_tie_is_told(ask):
    lowest = ask(ring(), "bus", where=["feeder=switch:0"], aggregate=["min:vm_pu"])
    assert lowest.rows[0]["min_vm_pu_at"] == "bus:3"
    assert lowest.summary.endswith("pu at bus:3.")
    assert "1 more ties" in ask(substation(), "trafo", order_by="p_mw", limit=1).summary


def test_groups_are_ranked_and_what_is_in_none_comes_last(ask):
    net = ring()
    pp.create_load(net, 0, p_mw=9)
    pp.create_load(net, 4, p_mw=1)
    order = {"order_by": "p_mw", "descending": True}
    found = ask(net, "load", group_by="feeder", aggregate=["sum:p_mw"], **order)
    sums = [(row["feeder"], row["sum_p_mw"]) for row in found.rows]
    assert sums == [("switch:6", 4), ("switch:0", 3), (None, 9)]
    assert ask(net, "load", aggregate=["sum:p_mw"], limit=2, **order).rows[0]["sum_p_mw"] == 10


def test_a_scenario_gives_the_figure_then_and_now_and_the_whole_grid(ask):
    scenario = {"outages": ["line:1"]}
    found = ask(ring(), "load", where=["live=true"], aggregate=["sum:p_mw"], scenario=scenario)
    assert (found.rows[0]["sum_p_mw"], found.rows[0]["now_sum_p_mw"]) == (4, 6)
    assert found.summary.startswith("Simulated only. If line:1 is out")
    assert "4 of 6 (now 6). Total power 4.000 MW (now 6.000 MW)." in found.summary
    assert "2.000 MW without supply" in found.summary


def test_an_element_that_a_scenario_adds_has_no_present_value(ask):
    scenario = {"add": [{"table": "sgen", "bus": 3, "p_mw": 2}]}
    (row,) = ask(ring(), "sgen", where=["element=0"], scenario=scenario).rows
    assert (row["p_mw"], "now_p_mw" in row) == (2, False)


@pytest.mark.parametrize(
    ("net", "table", "query", "why"),
    [
        ("case33bw", "line", {"where": ["loading_percent>50"]}, "unrated"),
        ("case33bw", "line", {"order_by": "loading_percent", "limit": 1}, "unrated"),
        ("case9", "line", {"aggregate": ["sum:length_km"]}, "the file does not say"),
        ("case9", "gen", {"where": ["type=wind"], "aggregate": ["sum:p_mw"]}, "does not say"),
        ("case9", "bus", {"where": ["vm_pu<0.95"], "scenario": UNSOLVABLE}, "no solution"),
        ("case9", "grid", {"scenario": UNSOLVABLE}, "no solution"),
    ],
)
def test_what_is_unknown_is_never_given_as_none_or_zero(ask, net, table, query, why):
    found = ask(stock(net), table, **query)
    assert found.unknown
    assert "not known" in found.summary
    assert why in found.summary
    assert " 0 of" not in found.summary
    assert not any(row.get("sum_p_mw") == 0 for row in found.rows)


def test_what_a_table_or_a_type_leaves_out_is_told(ask):
    assert "Not counted: static generators (1)" in ask(ring_with_plant(), "gen").summary
    assert "line:32" in ask(stock("case33bw"), "switch", where=["normally_open=true"]).summary
    net = ring()
    pp.create_sgens(net, [1, 2, 3], p_mw=0.1, type=["PV_MV", "lv_RES", "Wind_MV"])
    found = ask(net, "unit", where=["type=solar"], aggregate=["sum:p_mw"])
    assert found.rows[0]["sum_p_mw"] == pytest.approx(0.1)
    assert found.summary.endswith("no energy source: lv_RES (1).")


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ({"where": ["hot"]}, "Write a condition as in"),
        ({"aggregate": ["median:p_mw"]}, "Write an aggregate as in"),
        ({"aggregate": ["sum:name"]}, "not a number"),
        ({"aggregate": ["count"], "fields": ["p_mw"]}, "no single p_mw"),
        ({"group_by": "feeder", "order_by": "p_mw"}, "no column 'p_mw'"),
        ({"limit": 10_001}, "10000"),
        ({"scenario": {"outages": ["line:99"]}}, "no line:99"),
    ],
)
def test_a_query_that_does_not_fit_is_explained(ask, query, message):
    with pytest.raises(InputError, match=message):
        ask(ring(), "line", **query)


def test_each_argument_has_one_plain_type_and_the_result_is_json(open_site):
    site = open_site(ring())
    schema = site.tools["query_grid"].arguments.model_json_schema()
    assert not any("anyOf" in argument for argument in schema["properties"].values())
    rows = json.loads(site.call("query_grid", table="feeder").model_dump_json())["rows"]
    assert (rows[0]["element"], rows[0]["min_vm_pu_at"]) == ("switch:0", "bus:3")


def test_a_look_up_has_ratings_sizes_a_switchs_flow_and_the_feeder(open_site):
    site = open_site(ring_with_plant())
    trafo, unit, switch = site.call("element_state", elements="trafo:0,sgen:0,switch:6").elements
    assert (trafo.readings["rating_mva"], unit.readings["installed_mw"]) == (25, 40)
    assert switch.readings["p_mw"] == pytest.approx(site.export().res_line.p_from_mw[3])
    assert str(unit.feeder) == "switch:0"
