"""The console's files, and the routes behind it."""

import asyncio
import math
import re

from eneros_llm import Clock, Replay
from eneros_llm.site.timeline import timeline_of_run

import catalogue
from clients.serving import command, serving
from grids import change, opening, ring, substation, sunny_ring

HAN = re.compile("[\u4e00-\u9fff]")


def having(frame, state):
    return {id for id, states in frame["states"].items() if state in states}


def test_the_grid_shows_a_fault_and_a_tag_to_its_own_tenant_only(open_site):
    with serving(open_site(ring()), tenants={"north": open_site(substation())}) as served:
        owner, north = served.owner, served.client_for("nora", tenant="north")
        owner.post("/api/faults", json={"element": "line:1"})
        owner.post("/api/tags", json={"element": "switch:9", "reason": "crew"})
        frame = owner.get("/api/grid").json()["frame"]
        assert having(frame, "fault") == {"line:1"}
        assert {id for id in having(frame, "dead") if "bus" in id} == {"bus:1", "bus:2", "bus:3"}
        assert having(frame, "open") == {"switch:0", "switch:13"}
        assert (having(frame, "tripped"), having(frame, "tagged")) == ({"switch:0"}, {"switch:9"})
        assert set(frame["vm_pu"]) == {"bus:0", "bus:4", "bus:5", "bus:6", "bus:7"}
        assert not having(north.get("/api/grid/frame").json(), "dead")

        run = owner.post("/api/runs", json={"workflow": "fdir"}).json()
        assert north.get(f"/api/runs/{run['id']}/frames").status_code == 404
        page = owner.get(f"/api/runs/{run['id']}/frames", params={"step": 99}).json()
        unserved = [frame["margins"]["unserved_mw"] for frame in page["frames"]]
        assert (len(unserved), unserved[0], unserved[-1]) == (len(run["steps"]) + 1, 3, 0)

        assert served.client_for("olga", "observer").delete("/api/tags/switch:9").status_code == 403
        assert owner.delete("/api/tags/switch:9").json() == {"tags": []}
        assert owner.get("/api/grid/elements/switch:13").json()["controls"] == {"closed": True}
        assert owner.get("/api/grid/elements/line:1").json()["controls"] == {}
        assert owner.get("/api/grid/elements/line:99").status_code == 422

        home = served.stranger.get("/")
        assert "default-src 'none'" in home.headers["content-security-policy"]
        assert served.stranger.get("/console/%2e%2e/picture/report.html").status_code == 404


def test_any_past_revision_is_worked_out_again_from_the_audit(open_site, monkeypatch):
    monkeypatch.setattr("eneros_llm.ledger.store._MILESTONE_REVISIONS", 4)
    site = open_site(sunny_ring(), clock=Clock(speed=math.inf))
    gateway, states = site._services.gateway, {}

    def note(*_):
        states[site.snapshot().revision] = site.snapshot().status

    async def replay():
        async with site.supervise([], replay=Replay()) as supervisor:
            await supervisor.run_for(2 * 3600)

    gateway.on_event.append(note)
    asyncio.run(replay())
    site.act([change("sgen:0", "p_mw", 0)], progress=note)
    note(site.tag("switch:9", "crew"))
    run = site.run("fdir", {"fault": "line:1", "stuck": ["switch:3"]}, progress=note)
    note(site.untag("switch:9"))
    note(site.repair("line:1"))
    assert {"measured", "stuck"} <= {entry.kind for entry in site.audit()}
    for revision in (*reversed(states), *states):
        assert site._services.simulator.recall(revision).snapshot().status == states[revision]
    assert [m.kind for m in timeline_of_run(site._services, run.id).entries][:2] == [
        "before",
        "fault",
    ]


def test_the_page_is_served_each_label_from_the_catalogue(open_site):
    with serving(open_site(ring())) as served:
        chinese, page = served.stranger.get("/console/zh.json").json(), served.stranger.get("/")
    assert {text for _, text in catalogue.labels()} <= chinese["label"].keys()
    assert (chinese["label"]["Approve"], chinese["table"]["line"]) == ("批准", "线路")
    assert "needs JavaScript. 控制台需要" in page.text


def test_answers_errors_and_their_repeats_come_in_both_languages(open_site):
    with serving(open_site(ring())) as served:
        owner, key = served.owner, {"Idempotency-Key": "one"}
        refused = [
            served.stranger.get("/api/me"),
            owner.get("/api/nothing"),
            owner.get("/api/runs/none/words"),
            owner.post("/api/faults", json={}),
            owner.post("/api/faults", json={"element": "line:99"}),
        ]
        for body in (response.json() for response in refused):
            assert not HAN.search(body["detail"])
            assert HAN.search(body["detail_zh"])
        assert refused[3].json()["detail_zh"].startswith("body.element：缺少此项")

        asked = command(opening(4), allow_outage=True)
        run, again = (owner.post("/api/runs", json=asked, headers=key).json() for _ in range(2))
        assert run == again
        assert HAN.search(again["reasons_zh"][0])
        (card,) = owner.get("/api/cards").json()
        assert (card["steps"], card["steps_zh"]) == (["Open switch:4"], ["断开开关4"])
        entry = owner.get("/api/audit?last=1").json()[0]
        assert entry["text"].startswith("asked to open switch:4")
        assert entry["text_zh"].startswith("申请断开开关4")
        raised = owner.post("/api/runs", json=command(change("load:0", "p_mw", 1.1))).json()
        words = owner.get(f"/api/runs/{raised['id']}/words").json()
        assert words["actions"] == ["Set load:0 p_mw to 1.1 MW"]
        assert words["actions_zh"] == ["将负荷0的有功设为 1.1 MW"]
        assert all(HAN.search(a["role_zh"]) for a in owner.get("/api/agents").json()["agents"])
