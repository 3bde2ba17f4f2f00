"""In advisory mode an order is an instruction, and only telemetry changes the grid."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from field import fault_passed

from eneros_llm import Ref
from eneros_llm.domain import InputError, PlantState
from eneros_llm.plant.simulated.history import PlantHistory

from clients.serving import serving
from grids import change, closing, opening, ring, stock

ADVISORY = "[telemetry]\nadvisory = true\n"
TRANSFER = [closing(13), opening(0)]
TRIP = [opening(0), *fault_passed(0, 1, 2), *fault_passed(3, 4, 5, value=False)]


@pytest.fixture
def site(open_site):
    site = open_site(ring(), ADVISORY)
    site.observe([opening(13)])
    return site


def kinds(site):
    return [entry.kind for entry in site.audit()]


def test_an_order_moves_nothing_until_the_field_confirms_it(site):
    run = site.act(TRANSFER)
    assert (run.status, run.steps, site.snapshot().revision) == ("instructed", [], 0)
    assert [each.id for each in site.instructions()] == [run.instruction.id]
    assert site.act([opening(4)], allow_outage=True).status == "rejected"
    assert site.observe([closing(13)]).runs == ()
    (ended,) = site.observe([opening(0)]).runs
    assert (ended.id, ended.status, len(ended.steps)) == (run.id, "completed", 2)
    assert [kinds(site).count(k) for k in ("instructed", "confirmed", "executed")] == [1, 2, 0]
    assert site.instructions() == []


def test_an_instruction_that_a_report_makes_unsafe_is_stopped(site):
    site.act(TRANSFER)
    site.observe([change("load:0", "p_mw", 9)])
    assert site.instructions() == []
    assert "Stop the instruction" in " ".join(map(str, site.audit()))


def test_an_instruction_can_be_declined(site):
    run = site.decline(site.act(TRANSFER).instruction.id)
    assert (run.status, site.instructions(), site.snapshot().revision) == ("rejected", [], 0)


def test_nothing_is_simulated_and_nothing_begins_before_the_field_is_heard(open_site):
    site = open_site(ring(), ADVISORY)
    with pytest.raises(InputError, match="follows the real grid"):
        site.run("fdir", {"fault": "line:1"})
    assert "send telemetry" in site.act(TRANSFER).reasons[0]


def carry_out(site, miss):
    """Reports each instruction's changes. A setpoint is seen half way, and ends a little off."""
    while instructions := site.instructions():
        for asked in (each for step in instructions[0].steps for each in step):
            now, to = site.snapshot().value(asked.ref, asked.field), asked.value
            for value in [to] if asked.is_switching else [(now + to) / 2, to, to * (1 + miss)]:
                site.observe([change(str(asked.ref), asked.field, value)])


@pytest.mark.parametrize(
    ("grid", "element", "miss"),
    [("case9", "gen:0", 0), ("case6ww", "line:0", 1e-5), ("case6ww", "line:0", -1e-5)],
)
def test_recovery_takes_back_what_the_field_did_for_an_outage(open_site, grid, element, miss):
    site = open_site(stock(grid), ADVISORY)
    site.observe([change("line:1", "in_service", True)])
    filed = site.export().gen
    site.act(site.call("plan_outage", element=element).take_out, approve=True)
    carry_out(site, miss)
    during = site.snapshot()
    assert not site.export().gen.equals(filed)
    made = {
        entry.revision: entry for entry in reversed(site.audit()[1:]) if "plant" in entry.detail
    }
    recalled = PlantHistory(during.network).after(PlantState(), reversed(made.values()))
    assert recalled.status.outage_undo == during.status.outage_undo != ()
    site.untag(element)
    site.run("recover", approve=True)
    carry_out(site, miss)
    back = site.export().gen
    assert back.in_service.all()
    for column in ("p_mw", "vm_pu"):
        assert back[column].tolist() == pytest.approx(filed[column].tolist(), rel=1e-4)
    assert site.snapshot().status.outage_undo == ()


def test_only_a_telemetry_token_reports_and_it_cannot_operate(site):
    with serving(site) as served:
        batch, rtu = {"states": [closing(13)]}, served.client_for("rtu", "telemetry")
        boss = served.client_for("boss", "supervisor")
        assert boss.post("/api/telemetry", json=batch).status_code == 403
        rtu.post("/api/runs", json={"workflow": "act", "input": {"changes": TRANSFER}})
        assert site.instructions() == []
        assert rtu.post("/api/telemetry", json=batch).status_code == 200
        assert site.snapshot().value(Ref("switch", 13), "closed")


@pytest.mark.parametrize("agents", [False, True], ids=["alone", "supervised"])
def test_another_process_plays_the_field_over_http(open_site, tmp_path, agents):
    site = open_site(ring(), ADVISORY, tmp_path / "state")
    with serving(site, agents=agents) as served:
        script = Path(__file__).parents[1] / "support" / "clients" / "field_crew.py"
        told = {"url": served.url, "token": served.token_for("rtu", "telemetry"), "trip": TRIP}
        crew = subprocess.run(
            [sys.executable, "-P", script], input=json.dumps(told), text=True, capture_output=True
        )
        assert crew.returncode == 0, crew.stderr
        assert json.loads(crew.stdout) == {"operated": 4, "changed_twice": 0}
        grid = site.snapshot()
        assert (grid.unserved_mw, sorted(ref.index for ref in grid.topology.open)) == (0, [2, 3])
        assert (kinds(site).count("confirmed"), site.verify_audit().intact) == (4, True)
        assert {e.actor for e in site.audit() if e.kind == "executed"} == {"protection"}
