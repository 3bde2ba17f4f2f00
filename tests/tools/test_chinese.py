"""Every built-in tool answers in Chinese as fully as in English."""

import json
import re

import pandapower as pp
from pydantic import BaseModel

from eneros_llm import Plan, ToolContext, tool
from eneros_llm.tools.builtin import BUILT_IN_TOOLS

from grids import opening, ring, ring_with_plant
from inputs.fleets import write_prices

HAN = "[\u4e00-\u9fff]"
UNITS = "MW MWh kW Mvar MVA kV kA km pu UTC IEC SAIFI SAIDI CAIDI MAIFI"
NAMES = """Harbour fdir emergency protection history load solar wind controllable customers data
eneros toml operator"""
"""A line, the audit's actors, and the arguments, columns and files that answers point to."""
TYPED = r"`.*?`|[a-z]+(_[a-z]+)+|\b[0-9a-f]{8,}\b|(sgen|storage) \w+ = [^；。]+"
"""Commands, identifiers, permits' ids and formulas."""
SETTING = {"element": "load:0", "how": "down", "amount": 0.5}
SWITCHING = {"elements": ["switch:10"], "action": "open"}
TRANSFER = {"open": "switch:10", "close": "switch:13"}
ARGUMENTS = {
    "query_topology": {"element": "switch:4"},
    "element_state": {"elements": ["line:3", "switch:2", "bus:2", "trafo:0", "storage:0"]},
    "query_grid": {"table": "line", "where": ["feeder=bus:2"], "order_by": "loading_percent"},
    "calculate": {"expression": "4.955 * 24"},
    "trace_supply": {"element": "line:3"},
    "find_elements": {"name": "harbour"},
    "find_extreme": {"what": "most_loaded_line"},
    "loaded_above": {"percent": 10},
    "list_elements": {"which": "open"},
    "simulate": {
        "outages": ["line:4"],
        "scale": [{"table": "load", "factor": 1.2, "where": ["feeder=line:3"]}],
        "add": [{"table": "sgen", "bus": 4, "p_mw": 1}],
        "restore": True,
        "watch": ["line:3", "switch:13"],
    },
    "what_if_operate": SWITCHING | {"watch": ["line:3"]},
    "what_if_transfer": TRANSFER,
    "what_if_set": SETTING,
    "what_if_demand": {"how": "up", "percent": 50},
    "operate": SWITCHING,
    "transfer": TRANSFER,
    "set_value": SETTING,
    "hang_tag": {"element": "line:4"},
    "lift_tag": {"element": "storage:0"},
    "apply_earth": {"element": "line:4"},
    "remove_earth": {"element": "sgen:1"},
    "move_voltage": {"element": "bus:0", "how": "up"},
    "report_fault": {"element": "line:4"},
    "report_repair": {"elements": ["line:1"]},
    "start_workflow": {"name": "fdir"},
    "short_circuit": {"infeed_mva": 1000},
    "plan_outage": {"element": "line:5"},
    "plan_remedy": {"outages": ["line:4"]},
    "shed_load": {"mw": 0.5},
    "search_memory": {"query": "cable"},
}


def sentences(data):
    """Each English sentence in a result that has Chinese beside it, with that Chinese."""
    if isinstance(data, list):
        yield from (pair for item in data for pair in sentences(item))
    elif isinstance(data, dict):
        for key, value in data.items():
            if key.endswith("_zh"):
                english = data[key.removesuffix("_zh")]
                if isinstance(value, dict):
                    english, value = [*english.values()], [*value.values()]
                yield from (
                    [(english, value)]
                    if isinstance(value, str)
                    else zip(english, value, strict=True)
                )
            elif key == "reason" and "by" in data:
                continue  # a tag has its author's own words
            elif key in ("summary", "message", "reason", "failure", "why", "work_order") and value:
                assert f"{key}_zh" in data, value
            else:
                yield from sentences(value)


def test_every_built_in_tool_answers_in_chinese(open_site, tmp_path, monkeypatch):
    net = ring_with_plant()
    net.line.loc[3, ["name", "max_i_ka"]] = "Harbour", 0.07
    pp.create_poly_cost(net, 0, "ext_grid", 50)
    pp.create_sgen(net, 5, 0.1, in_service=False)
    (tmp_path / "meters.csv").write_text("time,load:3 (MW)\n2024-06-13 12:00,1\n2024-06-13 13:00,2")
    site, metered = open_site(net), open_site(net, toml='[data]\nprofiles = "meters.csv"')
    site.earth("sgen:1")
    monkeypatch.setattr(type(site.memory), "search", lambda *_: [])
    site.tag("storage:0", "检修")
    (login,) = (tag.by for tag in site.snapshot().status.tags)
    arguments = ARGUMENTS | {"plan_bids": {"prices": write_prices(tmp_path, [10, 90, 20])}}
    for fault in (None, "line:1"):
        if fault:
            site.run("fdir", {"fault": fault})
        for each in (t for t in BUILT_IN_TOOLS if fault or t.name != "report_repair"):
            asked = metered if each.name == "time_series_flow" else site
            result = asked.call(each.name, **arguments.get(each.name, {}))
            for english, chinese in sentences(result.model_dump(mode="json")):
                words = set(re.findall("[A-Za-z]{2,}", re.sub(f"{TYPED}|{login}", "", chinese)))
                assert re.search(HAN, chinese), (each.name, chinese)
                assert words <= {*UNITS.split(), *NAMES.split()}, (each.name, chinese)
                figures = (set(re.findall(r"\d+\.\d+", text)) for text in (english, chinese))
                assert next(figures) == next(figures), (english, chinese)
    assert "线路3 (Harbour)" in site.call("find_elements", name="harbour").summary_zh


def test_a_work_order_lists_its_places_with_the_enumeration_comma(open_site):
    plan = open_site(ring()).call("plan_outage", element="line:5")
    assert any("母线5、母线6" in task for task in plan.work_order_zh)


class Own(BaseModel):
    summary: str
    summary_zh: str


@tool
def own_result(ctx: ToolContext) -> Own:
    """Answer with a model of one's own."""
    return Own(summary="Fine.", summary_zh="正常。")


@tool
def own_plan(ctx: ToolContext) -> Plan:
    """Plan to open a switch."""
    return Plan(summary="Open it.", summary_zh="断开它。", proposal=[opening(12)])


def test_an_own_tool_gives_its_own_chinese(open_site):
    site = open_site(ring())
    for own, chinese in [(own_result, "正常。"), (own_plan, "断开它。")]:
        site.tools.add(own)
        assert site.call(own.name).model_dump()["summary_zh"] == chinese
        assert not own.is_built_in


def test_a_result_keeps_its_chinese_through_json(open_site):
    site = open_site(ring())
    site.run("fdir", {"fault": "line:1"})
    plan = site.call("return_to_normal")
    back = type(plan).model_validate_json(plan.model_dump_json())
    assert (back.summary_zh, back.kept_zh["switch:2"]) == (
        plan.summary_zh,
        "用于隔离尚未修复的故障",
    )


def test_a_model_is_sent_each_sentence_once(open_site):
    tools = {each.name: each for each in open_site(ring(backup_mw=2)).langchain_tools()}
    sent = tools["load_flow"].invoke({})
    assert "line:3 loading is" in json.loads(sent)["violations"][0]["message"]
    assert "_zh" not in sent


def test_a_handover_says_when_it_leaves_alarms_out(open_site):
    site = open_site("case9")
    for count in range(1, 5):
        with site.internals.services.ledger.transaction() as tx:
            tx.record("alarm", "watcher", None, text=f"trouble {count}.")
        report = site.call("shift_report")
        assert ("more alarms" in report.summary) == ("其余告警" in report.summary_zh) == (count > 3)
