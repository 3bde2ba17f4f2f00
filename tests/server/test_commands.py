"""Commands that happen once, streams that resume, and what shows of agents and of the server."""

import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from json import dumps

import pytest
from prometheus_client.parser import text_string_to_metric_families

from eneros_llm import Outcome, Workflow
from eneros_llm.domain import ModelError
from eneros_llm.server.limits import RequestLimits

from actors import Does
from clients.serving import chat, command, events, head, wait_until
from grids import change, opening, ring
from inputs.fleets import NO_RESERVE, add_unit, plant
from scripted import says

KEY = {"Idempotency-Key": "one"}
RAISE = command(change("load:0", "p_mw", 1.5))


def count(site, kind):
    return sum(entry.kind == kind for entry in site.audit())


@pytest.fixture
def held(open_site):
    """A site whose workflow `held` raises a load, once `go` is set."""
    site, begun, go = open_site(ring()), threading.Event(), threading.Event()

    def step(ctx):
        begun.set()
        assert go.wait(60)
        return Outcome.propose(RAISE["input"]["changes"])

    site.graph(Workflow("held").step("raise", step))
    yield site, begun, go
    go.set()


def test_a_command_outlives_its_connection_and_a_retry_gets_its_result(serve, held):
    site, begun, go = held
    served, body = serve(site), dumps({"workflow": "held"}).encode()
    lines = "POST /api/runs HTTP/1.1", "Idempotency-Key: one", f"Content-Length: {len(body)}"
    with socket.create_connection(("127.0.0.1", served.port)) as wire:
        wire.sendall(head(served, *lines) + body)
        assert begun.wait(60)
    assert served.owner.get(f"/api/runs/{site.audit()[-1].run}").status_code == 409
    go.set()
    wait_until(lambda: count(site, "ended"))
    run = served.owner.post("/api/runs", content=body, headers=KEY).json()
    assert (run["status"], count(site, "started"), count(site, "executed")) == ("completed", 1, 1)
    assert served.owner.get(f"/api/runs/{run['id']}").json() == run


def test_half_a_request_does_nothing(serve, open_site):
    served, body = serve(site := open_site(ring())), dumps(RAISE).encode()
    with socket.create_connection(("127.0.0.1", served.port), 30) as wire:
        length = f"Content-Length: {len(body) + 1}"
        wire.sendall(head(served, "POST /api/runs HTTP/1.1", length) + body)
        wire.shutdown(socket.SHUT_WR)
        assert wire.recv(1) == b""
    served.owner.post("/api/runs", json=command(change("load:1", "p_mw", 1.5)))
    assert (count(site, "started"), site.export().load.p_mw[0]) == (1, 1)


def test_a_key_is_one_tokens_for_one_command_and_leaves_no_lock(serve, open_site, tmp_path):
    served = serve(site := open_site(ring(), state=tmp_path))

    def post(body, client=served.owner):
        return client.post("/api/runs", json=body, headers=KEY)

    assert post(command(opening(99))).status_code == 422
    with ThreadPoolExecutor(8) as pool:
        (answer,) = {response.text for response in pool.map(post, [RAISE] * 8)}
    assert ('"completed"' in answer, count(site, "started")) == (True, 1)
    assert "another command" in post(command(opening(12))).json()["detail"]
    assert post(command(opening(12)), served.client_for("ann")).json()["status"] == "completed"
    assert [lock.name for lock in (tmp_path / "locks").iterdir()] == ["folder"]


def test_an_approval_is_answered_once(serve, open_site):
    owner = serve(site := open_site(ring())).owner
    run = owner.post("/api/runs", json=command(opening(4), allow_outage=True)).json()
    assert owner.get("/api/approvals").json() == [run["pending"]]
    url, yes = f"/api/approvals/{run['pending']['id']}", {"approve": True}
    first, again = (owner.post(url, json=yes, headers=KEY).json() for _ in range(2))
    assert (first["status"], again) == ("completed", first)
    assert owner.post(url, json=yes).status_code == 409
    assert (count(site, "executed"), owner.get("/api/approvals").json()) == (1, [])


def test_a_repeat_does_not_wait_behind_other_commands(serve, open_site, monkeypatch):
    owner, begun, go = serve(site := open_site(ring())).owner, threading.Event(), threading.Event()
    first, run = owner.post("/api/runs", json=RAISE, headers=KEY).text, site.run
    monkeypatch.setattr(site, "run", lambda *given: (begun.set(), go.wait(), run(*given))[-1])
    with ThreadPoolExecutor(1) as pool:
        pool.submit(owner.post, "/api/runs", json=RAISE)
        try:
            assert begun.wait(60)
            assert owner.post("/api/runs", json=RAISE, headers=KEY).text == first
        finally:
            go.set()


def test_too_much_work_in_hand_is_refused_and_reading_goes_on(serve, held):
    site, begun, go = held
    owner = serve(site, limits=RequestLimits(work_in_hand=1)).owner
    with ThreadPoolExecutor(1) as pool:
        pool.submit(owner.post, "/api/runs", json={"workflow": "held"})
        assert begun.wait(60)
        statuses = owner.post("/api/runs", json=RAISE), owner.get("/api/audit")
        go.set()
    assert [response.status_code for response in statuses] == [429, 200]


def test_chat_streams_its_tools_and_is_not_asked_twice(serve, open_site):
    model = says(("grid_totals", {}), "Demand is 6 MW.")
    owner = serve(open_site(ring(), model=model)).owner
    heard = chat(owner, "total demand?", KEY)
    assert (heard[0][0], heard[0][1]["tool"]) == ("consulted", "grid_totals")
    assert heard[-1][1]["answer"].startswith("Demand is 6 MW.")
    assert (chat(owner, "total demand?", KEY), len(model.prompts)) == (heard[-1:], 2)
    model.replies = [ModelError("The model is down.")]
    name, run = chat(owner, "and now?")[-1]
    assert (name, run["status"], "down" in run["answer"]) == ("run", "failed", True)


def test_a_workflow_that_chat_read_back_starts_once_after_a_question(serve, open_site):
    model = says(("start_workflow", {"name": "fdir"}), ("explain_approval", {}))
    owner = serve(site := open_site(ring(), model=model)).owner
    site.fault("line:1")
    asked = chat(owner, "run fdir", thread="a")[-1][1]
    told = chat(owner, "yes", thread="a")[-1][1]
    assert (asked["answered"], told["answered"], "card" in told["answer"]) == (True, False, True)
    path, yes = f"/api/approvals/{asked['pending']['id']}", {"approve": True}
    first, again = (owner.post(path, json=yes, headers=KEY).json() for _ in range(2))
    assert (first["workflow"], first["status"], again) == ("fdir", "completed", first)
    assert owner.get(f"/api/runs/{asked['id']}").json()["answered"]


def test_events_resume_with_no_gap_and_no_repeat(serve, open_site):
    owner = serve(site := open_site(ring())).owner
    with owner.stream("GET", "/api/events") as stream:
        last = next(line for line in stream.iter_lines() if line.startswith("id: "))[4:]
    heard = []
    for line in range(3):
        site.tag(f"line:{line}", "work")
    for _ in range(3):
        with owner.stream("GET", "/api/events?after=0", headers={"Last-Event-ID": last}) as stream:
            _, entry, last = next(events(stream))
            heard.append(entry)
    assert heard == owner.get("/api/audit?after=1").json() == owner.get("/api/audit?last=3").json()
    assert [entry["text"] for entry in heard] == [f"tagged line:{n} (work)" for n in range(3)]


def test_metrics_and_health(serve, open_site):
    served = serve(open_site(ring()))
    served.owner.post("/api/faults", json={"element": "line:1"})
    families = text_string_to_metric_families(served.owner.get("/metrics").text)
    figures = {(s.name, *s.labels.values()): s.value for f in families for s in f.samples}
    assert figures[("eneros_unserved_mw",)] == pytest.approx(3)
    assert figures["eneros_requests_total", "simulate_fault", "200"] == 1
    assert served.stranger.get("/health").json() == {"status": "ok"}
    team = served.owner.get("/api/agents").json()
    assert (team["supervised"], {agent["health"] for agent in team["agents"]}) == (False, {None})


def test_supervised_agents_heal_a_fault_once_approved_under_their_own_name(serve, open_site):
    site = open_site(ring(), '[safety]\napproval = "always"')
    ann = serve(site, agents=True).client_for("ann")
    ann.post("/api/faults", json={"element": "line:1"})
    while site.snapshot().margins.unserved_mw:
        (pending,) = wait_until(lambda: ann.get("/api/approvals").json())
        ann.post(f"/api/approvals/{pending['id']}", json={"approve": True})
    actors = {(e.kind, e.actor) for e in site.audit() if e.kind in ("started", "approved")}
    assert actors == {("started", "emergency"), ("approved", "ann")}


def test_forecasts_dispatch_health_and_alarms_are_live(serve, open_site):
    add_unit(net := plant(50), 0, 30, price=10)
    site = open_site(net, f"{NO_RESERVE}[agent]\nauto_restart = false")
    site.agents.add(Does("frail", lambda ctx: 1 / 0, interval=1000))
    owner = serve(site, agents=True).owner
    with owner.stream("GET", "/api/events?after=0") as stream:
        alarm = next(data for name, data, _ in events(stream) if name == "alarm")
    assert (alarm["agent"], "division" in alarm["text"]) == ("frail", True)
    assert alarm["text_zh"] != alarm["text"]
    wait_until(lambda: site.snapshot().value("sgen:0", "p_mw") > 1)  # by dispatch, or by optimal

    def once_dispatch_has_a_forecast():
        team = owner.get("/api/agents").json()
        (dispatch,) = (agent for agent in team["agents"] if agent["name"] == "dispatch")
        return dispatch["health"]["received"] and team

    team = wait_until(once_dispatch_has_a_forecast)
    health = {agent["name"]: agent["health"] for agent in team["agents"]}
    assert (health["frail"]["state"], alarm in team["alarms"]) == ("failed", True)
    assert "eneros_agents_failed 1.0" in owner.get("/metrics").text


def test_earths_and_each_crews_tags_are_placed_and_taken_off(serve, open_site):
    served = serve(open_site(ring()))
    ann, onlooker = served.client_for("ann"), served.client_for("onlooker", "observer")
    earth = {"elements": ["line:6"], "crew": "A"}
    assert ann.post("/api/earths", json=earth).json()["status"] == "rejected"
    run = ann.post("/api/runs", json=command(opening(12))).json()
    assert ann.get(f"/api/runs/{run['id']}/schedules").json()[0]["steps"][0]["current_a"] == 0
    assert onlooker.post("/api/earths", json=earth).status_code == 403
    assert ann.post("/api/earths", json=earth).json()["status"] == "completed"
    frame = onlooker.get("/api/grid").json()["frame"]
    assert frame["earths"] == [{"element": "line:6", "by": "ann", "crew": "A"}]
    assert "earthed" in frame["states"]["line:6"]
    for crew in "AB":
        ann.post("/api/tags", json={"element": "line:6", "reason": "work", "crew": crew})
    assert "A, B" in ann.delete("/api/tags/line:6").text
    assert len(ann.delete("/api/tags/line:6?crew=B", headers=KEY).json()["tags"]) == 1
    assert "another command" in ann.delete("/api/tags/line:6?crew=A", headers=KEY).text
    assert onlooker.delete("/api/earths/line:6").status_code == 403
    assert ann.delete("/api/earths/line:6").json() == {"earths": []}
