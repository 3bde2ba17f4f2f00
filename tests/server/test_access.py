"""Who may do what. The routes are taken from the application, so a new one is covered too."""

import re
from contextlib import ExitStack
from types import SimpleNamespace

import numpy as np
import pytest
from fastapi.routing import iter_route_contexts

from eneros_llm import Pipeline, ReasoningAgent, Site
from eneros_llm.domain import Case
from eneros_llm.server.app import create_app
from eneros_llm.server.tenants import Tenants
from eneros_llm.server.tokens import Tokens

from clients.serving import chat, command, events, serving
from grids import change, opening, ring
from models import stand_in_for_the_embedder
from scripted import says

APP = create_app(Tenants(Site.open), Tokens("unused", None, None))
EVERY_ROUTE = [(m, r.path) for r in iter_route_contexts(APP.routes) for m in sorted(r.methods)]
OPEN_TO_ALL = {"/", "/console/{name:path}", "/health", "/openapi.json"}
GUARDED = [(method, path) for method, path in EVERY_ROUTE if path not in OPEN_TO_ALL]
ONLY_LOOK = {"/api/tools/{name}", "/api/chat", "/api/previews/frames"}
ACTING = [(method, path) for method, path in GUARDED if method != "GET" and path not in ONLY_LOOK]
SECRET = "Zebrawood"


def operate(element, action):
    return "operate", {"elements": [element], "action": action}


@pytest.fixture(scope="module")
def two():
    """East has a secret in its grid, its audit, a run and a permit. Both have an Ann."""
    net = ring()
    for table in ("bus", "line", "load", "switch"):
        net[table]["name"] = [f"{SECRET} {table} {n}" for n in net[table].index]
    model = says("Which one?")
    with ExitStack() as held:
        sites = {
            name: held.enter_context(Site.open(grid=grid, model=model))
            for name, grid in {"east": net, "west": ring()}.items()
        }
        served = held.enter_context(serving(Site.open(grid=ring()), tenants=sites))
        east, west = (served.client_for("ann", "supervisor", name) for name in sites)
        sites["east"].tag("line:5", SECRET)
        run = east.post("/api/runs", json=command(opening(4), allow_outage=True)).json()
        yield SimpleNamespace(
            served=served,
            model=model,
            site=sites["east"],
            other=sites["west"],
            east=east,
            west=west,
            field=served.client_for("rtu", "telemetry", "west"),
            observer=served.client_for("olga", "observer", "east"),
            ids={"runs": run["id"], "approvals": run["pending"]["id"], "tools": "recent_events"},
        )


def send(client, method, path, ids):
    """A well-formed request, made of the schema's examples and these ids: its status and text."""
    spec = APP.openapi()
    operation, body = spec["paths"][path][method.lower()], None
    if ref := re.search(r"schemas/(\w+)", str(operation.get("requestBody"))):
        fields = spec["components"]["schemas"][ref[1]]["properties"]
        body = {key: field["examples"][0] for key, field in fields.items() if "examples" in field}
    url = re.sub(r"(\w+)/\{\w+\}", lambda m: f"{m[1]}/{ids.get(m[1], 'line:1')}", path)
    with client.stream(method, url, json=body, params={"after": 0}) as response:
        if path == "/api/events" and response.is_success:
            last, heard = client.get("/api/audit").json()[-1]["seq"], []
            for _, data, id in events(response):
                heard.append(data)
                if id == str(last):
                    return response.status_code, str(heard)
        return response.status_code, response.read().decode()


def test_the_routes_are_found():
    assert {("POST", "/api/runs"), ("GET", "/api/events"), ("GET", "/metrics")} <= {*GUARDED}


@pytest.mark.parametrize(("method", "path"), GUARDED)
def test_a_route_needs_a_token(two, method, path):
    for client in (two.served.stranger, two.served.client("eneros_wrong")):
        status, text = send(client, method, path, two.ids)
        assert status == 401
        assert "token" in text


@pytest.mark.parametrize(("method", "path"), GUARDED)
def test_a_route_neither_shows_nor_moves_another_tenant(two, method, path):
    before = two.site.audit()
    status, text = send(two.field if "telemetry" in path else two.west, method, path, two.ids)
    assert two.site.audit() == before
    assert SECRET not in text
    assert not any(entry.hash in text for entry in before)
    if re.match(r"/api/(runs|approvals)/", path):
        assert status == 404
    else:
        assert status < 500
        assert status not in (401, 403, 404)
        assert two.ids["runs"] not in text
        assert two.ids["approvals"] not in text


def test_a_tenant_does_see_its_own(two):
    for route in ("GET /api/grid", "GET /api/audit", "GET /api/events", "POST /api/tools/{name}"):
        assert SECRET in send(two.east, *route.split(), two.ids)[1]
    for route in ("GET /api/approvals", "GET /api/runs/{id}"):
        assert two.ids["approvals"] in send(two.east, *route.split(), two.ids)[1]
    assert two.east.get("/api/me").json() == {
        "name": "ann",
        "level": "supervisor",
        "tenant": "east",
    }


def test_a_conversation_belongs_to_one_token(two):
    def prompt_after(client, request):
        chat(client, request, thread="night")
        return str(two.model.prompts[-1])

    prompt_after(two.east, "the password is marmalade")
    assert "marmalade" not in prompt_after(two.west, "what did I say?")
    assert "marmalade" not in prompt_after(two.observer, "what did I say?")
    assert "marmalade" in prompt_after(two.east, "what did I say?")


def test_a_chats_transcript_is_only_for_whoever_asked(serve, open_site):
    served = serve(site := open_site(ring(), model=says("Noted.")))
    olga, sam = served.client_for("olga", "observer"), served.client_for("sam", "supervisor")
    chat(olga, "the password is marmalade", thread="night")
    path = f"/api/runs/{chat(olga, 'and now?', thread='night')[-1][1]['id']}/transcript"
    assert "marmalade" in olga.get(path).text
    assert [client.get(path).status_code for client in (sam, served.owner)] == [403, 403]
    assert sam.get(f"/api/runs/{site.ask('hello').id}/transcript").status_code == 403


def test_a_workflows_transcript_is_read_as_its_run_is(serve, open_site):
    site = open_site(ring(), model=says("All is well."))
    run = site.run(Pipeline().stage(ReasoningAgent("ann", "Says how it is.", ["load_flow"])))
    observer = serve(site).client_for("olga", "observer")
    said = observer.get(f"/api/runs/{run.id}/transcript").json()
    assert (said, said[-1]["content"]) == (run.transcript, "All is well.")


def test_memory_belongs_to_one_tenant(two, monkeypatch):
    stand_in_for_the_embedder(
        monkeypatch, lambda texts: np.full((len(texts), 768), 768**-0.5, "float32")
    )
    two.site.memory.record(Case(summary=f"{SECRET} joint failed"))
    two.other.memory.record(Case(summary="Larch joint failed"))
    east, west = (
        client.post("/api/tools/search_memory", json={"query": "joint"}).text
        for client in (two.east, two.west)
    )
    assert (SECRET in east, "Larch" in east) == (True, False)
    assert (SECRET in west, "Larch" in west) == (False, True)


@pytest.mark.parametrize(("method", "path"), ACTING)
def test_an_observer_is_refused_whatever_acts(two, method, path):
    before = two.site.audit()
    status, text = send(two.observer, method, path, two.ids)
    assert (status, two.site.audit()) == (403, before)
    assert re.search("olga (is an observer|may not report)", text)


def test_an_observer_can_neither_decline_nor_run_but_may_look(two):
    url = f"/api/approvals/{two.ids['approvals']}"
    assert two.observer.post(url, json={"approve": False}).status_code == 403
    for workflow in ("fdir", "operations", "recover", "chat"):
        assert two.observer.post("/api/runs", json={"workflow": workflow}).status_code == 403
    for method, path in {*GUARDED} - {*ACTING}:
        assert send(two.observer, method, path, two.ids)[0] == 200, path


def test_an_observer_cannot_act_by_chat(serve, open_site):
    site = open_site(ring(), model=(model := says("")))
    observer = serve(site).client_for("olga", "observer")
    for request, call in {
        "close switch 13": operate("switch:13", "close"),
        "open switch 12": operate("switch:12", "open"),
        "tag line 1": ("hang_tag", {"element": "line:1"}),
        "line 1 has faulted": ("report_fault", {"element": "line:1"}),
    }.items():
        model.replies = [call]
        _, run = chat(observer, request, allow_outage=True)[-1]
        assert (run["status"], run["pending"]) == ("rejected", None)
        assert "olga has observer" in run["reasons"][0]
    assert (site.snapshot().revision, site.pending()) == (0, [])


def test_an_infeed_takes_a_supervisor_to_ask_and_to_approve(serve, open_site):
    site = open_site(ring(), '[safety]\napproval = "always"')
    served, raise_it = serve(site), command(change("ext_grid:0", "vm_pu", 1.01))
    operator = served.client_for("bob")
    assert "bob has operator" in operator.post("/api/runs", json=raise_it).json()["reasons"][0]
    url = "/api/approvals/" + served.owner.post("/api/runs", json=raise_it).json()["pending"]["id"]
    assert operator.post(url, json={"approve": True}).status_code == 403
    assert served.owner.post(url, json={"approve": True}).json()["status"] == "completed"


def test_the_audit_names_who_did_each_thing(serve, open_site):
    served = serve(site := open_site(ring()))
    ann, bob = served.client_for("ann"), served.client_for("bob")
    run = ann.post("/api/runs", json=command(opening(4), allow_outage=True)).json()
    bob.post(f"/api/approvals/{run['pending']['id']}", json={"approve": True})
    ann.post("/api/faults", json={"element": "line:4"})
    bob.post("/api/repairs", json={"elements": ["line:4"]})
    assert [f"{entry.actor} {entry.kind}" for entry in site.audit()[1:]] == [
        *("ann started", "ann verdict", "bob approved", "ann executed", "act ended"),
        *("ann scenario", "protection executed", "bob repaired"),
    ]


def test_a_revoked_token_is_refused_at_once_and_its_stream_ends(two):
    client = two.served.client_for("temp", "observer", "west")
    with client.stream("GET", "/api/events") as stream:
        two.served.file.revoke("temp", "west")
        assert client.get("/api/me").status_code == 401
        assert [*events(stream)] == []
