"""People see and give the power that flows, and a change stays a cell of a table."""

import pandapower as pp
import pytest

from eneros_llm import Site
from eneros_llm.domain import InputError

from clients.terminal import eneros
from grids import change, ring
from scripted import says


def scaled_ring():
    """Loads of 0.6 MW, a unit that gives 0.5 of at most 2 MW, and one that is scaled to nothing."""
    net = ring()
    net.load["scaling"] = 0.6
    pp.create_sgen(net, 3, p_mw=1, scaling=0.5, min_p_mw=0, max_p_mw=2)
    pp.create_sgen(net, 5, p_mw=0.4, q_mvar=0.2, scaling=0)
    return net


@pytest.fixture(scope="module")
def site():
    with Site.open(grid=scaled_ring()) as opened:
        yield opened


def setting(element, amount, unit="MW", how="to"):
    return {"element": element, "how": how, "amount": amount, "unit": unit}


@pytest.mark.parametrize(
    ("request_", "said"),
    [
        ("Set load 2 to 0.9 MW", "set load:2 to 0.9 MW"),
        ("把负荷2设为 0.9 MW", "将负荷2设为 0.9 MW"),
    ],
)
def test_a_command_is_read_back_and_recorded_as_it_flows(open_site, request_, said):
    site = open_site(scaled_ring(), model=says(("set_value", setting("load:2", 0.9))))
    waiting = site.ask(request_)
    done = site.approve(waiting.pending.id)
    for answer in (waiting.answer, done.answer):
        assert said in answer
        assert "1.5" not in answer
    assert done.model_dump()["steps"][0]["changes"] == (change("load:2", "p_mw", 1.5),)
    lines = [e.describe() for e in site.audit() if e.kind in ("verdict", "executed")]
    assert ["set load:2 to 0.9 MW (p_mw 1.5)" in line for line in lines] == [True, True]
    assert "将负荷2设为 0.9 MW" in site.call("recent_events").summary_zh


def test_the_terminal_gives_the_power_beside_the_cell(tmp_path):
    pp.to_json(scaled_ring(), grid := tmp_path / "grid.json")
    card = eneros(f"act sgen:0 p_mw=6 --grid {grid} --state {tmp_path / 'state'}", 4)
    assert "adjusted sgen:0 3 -> 2 MW" in card
    assert "set sgen:0 to 3 MW (p_mw 6)" in card
    assert "will do set sgen:0 to 2 MW (p_mw 4)" in card
    permit = card.split("Approval ")[1].split(",")[0]
    assert "set sgen:0 to 2 MW (p_mw 4)" in eneros(f"approve {permit} --state {tmp_path / 'state'}")


@pytest.mark.parametrize(
    ("given", "power"),
    [
        (setting("sgen:0", 0.8), 0.8),
        (setting("sgen:0", 0.2, how="up"), 0.7),
        (setting("sgen:0", 50, "%"), 0.25),
        (setting("sgen:1", 0.1), 0.1),
        (setting("sgen:1", 0.1, how="up"), 0.1),
    ],
)
def test_the_power_of_a_what_if_flows(site, given, power):
    result = site.call("what_if_set", **given, watch=[given["element"]])
    readings = result.watched[0].readings
    assert (readings["p_mw"], readings["q_mvar"]) == pytest.approx((power, 0))
    assert f"If we set {given['element']} to {power} MW:" in result.summary
    assert ("refused: sgen:1 has a scaling of 0" in result.summary) == (power == 0.1)


def test_a_setpoint_that_could_not_flow_is_refused(site):
    with pytest.raises(InputError, match="sgen:1 has a scaling of 0 in the grid's file"):
        site.call("set_value", **setting("sgen:1", 0.1))
    with pytest.raises(InputError, match="How many MW"):
        site.call("what_if_set", **setting("sgen:1", 50, "%"))
    ctx, full = site._context(), change("sgen:1", "p_mw", 0.4)
    with pytest.raises(InputError, match="also change its scaling to 1"):
        ctx.simulate([full])
    lit = ctx.simulate([full, change("sgen:1", "scaling", 1)])
    assert lit.losses_mw < site.call("load_flow").losses_mw
    assert "scaled to 0" in site.call("element_state", elements=["sgen:1"]).summary


def test_a_what_if_on_a_unit_that_is_out_of_service_is_refused(open_site):
    net = scaled_ring()
    net.sgen["in_service"] = False
    with pytest.raises(InputError, match="sgen:0 is out of service"):
        open_site(net).call("what_if_set", **setting("sgen:0", 1))


def test_a_plan_lists_the_power_of_each_scaled_change(site):
    plan = site.call("set_value", **setting("load:2", 0.9))
    assert [(each.value, each.power) for each in plan.scaled_changes] == [(1.5, 0.9)]
    assert not plan.proposal.allow_outage


def test_lowering_a_load_is_an_outage_that_the_operator_declares_and_approves(open_site):
    lower = setting("load:2", 0.3)
    site = open_site(scaled_ring(), model=says(("set_value", lower)))
    assert site.call("set_value", **lower).proposal.allow_outage
    assert site.ask("Set load 2 to 0.3 MW", approve=True).status == "rejected"
    run = site.ask("Set load 2 to 0.3 MW", allow_outage=True)
    assert run.status == "awaiting_approval"
    assert "To confirm: set load:2 to 0.3 MW." in run.answer
