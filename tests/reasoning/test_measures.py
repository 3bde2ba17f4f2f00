import pytest

from eneros_llm.language import parse_text
from eneros_llm.reasoning.request.measures import figures_for
from eneros_llm.tools import Toolbox
from eneros_llm.tools.builtin import BUILT_IN_TOOLS

TOOLS = Toolbox(BUILT_IN_TOOLS)


@pytest.mark.parametrize(
    ("text", "argument", "figures"),
    [
        ("forecast the load 6 hours ahead", "forecast_load.horizon_hours", [6]),
        ("load for the next two days", "forecast_load.horizon_hours", [48]),
        ("demand next week", "forecast_load.horizon_hours", [168]),
        ("预测未来三天的负荷", "forecast_load.horizon_hours", [72]),
        ("what is the load at 18:00 tomorrow", "forecast_load.horizon_hours", []),
        ("line 161, 4 hours of work", "plan_outage.hours", [4]),
        ("线路2检修两个小时", "plan_outage.hours", [2]),
        ("reserve within half an hour", "query_reserve.within_minutes", [30]),
        ("dispatch for the next 2 hours", "economic_dispatch.demand_mw", []),
        ("shed 500 kW for 2 hours", "shed_load.mw", [0.5]),
        ("shed 10 %", "shed_load.mw", []),
        ("3 phase fault level at bus 4", "short_circuit.infeed_mva", []),
        ("fault level with a 2,500 MVA infeed", "short_circuit.infeed_mva", [2500]),
        ("the 3 worst assets of the last 7 days", "assess_health.count", [3]),
        ("set gen 1 to 40 for 2 hours", "set_value.amount", [40]),
    ],
)
def test_an_argument_takes_only_figures_in_its_own_unit(text, argument, figures):
    tool, name = argument.split(".")
    assert [*figures_for(TOOLS[tool], name, parse_text(text))] == figures


def test_a_length_of_time_is_not_an_id():
    assert parse_text("forecast the load 24 hours ahead").elements == []
    assert [*map(str, parse_text("bus 7 min voltage").elements)] == ["bus:7"]
