"""Bad requests: each gets a 4xx with its cause, and changes nothing."""

import json
import socket

import pytest
import schemathesis
from hypothesis import given, settings
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import response_schema_conformance

from eneros_llm import Site
from eneros_llm.server.limits import RequestLimits

from clients.serving import chat, command, head, serving
from grids import change, opening, ring
from scripted import says

OWN = '''
from pathlib import Path
from pydantic import BaseModel
from eneros_llm import ToolContext, Workflow, tool

class Text(BaseModel):
    summary: str

class Named(BaseModel):
    file: Path

@tool
def read_note(ctx: ToolContext, file: Path) -> Text:
    """Read a note."""
    return Text(summary=file.read_text())

typed = Workflow("typed", inputs=Named).step(
    "read", lambda ctx: {"text": Path(ctx.input["file"]).read_text()}
)
untyped = Workflow("untyped").step("read", lambda ctx: ctx.call("read_note", **ctx.input))
'''


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    (home / "own.py").write_text(OWN)
    (home / "eneros.toml").write_text('[site]\ntools = ["own.py"]\nworkflows = ["own.py"]')
    for folder, text in {"data": "public", "data-private": "Zebrawood"}.items():
        (home / folder).mkdir()
        (home / folder / "note.txt").write_text(text)
    (home / "data/link.txt").symlink_to(home / "data-private/note.txt")
    (home / "data/door").symlink_to(home / "data-private")
    return home


@pytest.fixture(scope="module")
def served(home):
    site = Site.open(home / "eneros.toml", grid=ring(), model=(model := says("Which one?")))
    with serving(site, hosts=["grid.example"]) as served:
        served.site, served.model = site, model
        yield served


def on_the_wire(served, data):
    with socket.create_connection(("127.0.0.1", served.port), 30) as wire:
        wire.sendall(data)
        return wire.makefile("rb").readline().decode()


GOOD = change("load:0", "p_mw", 1.1)


@pytest.mark.parametrize(
    ("path", "body", "status", "cause"),
    [
        ("runs", b"{", 422, "not valid JSON"),
        ("runs", b"\xff\xfe", 422, "not UTF-8"),
        ("runs", b"", 422, "required"),
        ("runs", b"[" * 33 + b"]" * 33, 422, "nested more than 32"),
        ("runs", b"[" * 100_000, 422, "nested more than 32"),
        ("runs", b'{"workflow": "act", "workflow": "fdir"}', 422, "comes twice"),
        ("runs", b'{"workflow": "\\ud800"}', 422, "half a character"),
        ("runs", b"9" * 5000, 422, "not valid JSON"),
        ("runs", b" " * (2**20 + 1), 413, "at most 1,048,576 bytes"),
        ("runs", {"workflow": "fdri"}, 422, "fdir"),
        ("runs", {"workflow": "chat"}, 422, "in words"),
        ("runs", {"workflow": "act", "approve": True}, 422, "body.approve"),
        ("runs", {"workflow": "fdir", "input": {"fault": "line:99"}}, 422, "line:99"),
        ("runs", command(), 422, "nothing to propose"),
        ("runs", command(GOOD, opening(99)), 422, "switch:99"),
        ("runs", command(GOOD, change("load:1", "p_mw", float("nan"))), 422, "NaN"),
        ("runs", command(GOOD, change(f"load:{2**64}", "p_mw", 1)), 422, "64 bits"),
        ("runs", command(GOOD, fault="line:1", allow_outage=[]), 422, "allow_outage"),
        ("faults", {"element": "line:1", "stuck": ["switch:99"]}, 422, "switch:99"),
        ("repairs", {"elements": ["line:6"]}, 422, "neither faulted nor stuck"),
        ("approvals/0", {"approve": "no"}, 422, "body.approve"),
        ("approvals/0", {"approve": True}, 404, "No approval"),
        ("tools/load_flo", {}, 404, "load_flow"),
        ("tools/load_flow", {"self": 1, "ctx": 2, "name": 3}, 422, "Arguments of load_flow"),
        ("tools/%00", {}, 422, "NUL"),
        ("chat", {"request": "x" * 2001}, 422, "2000 characters"),
        ("chat", {"request": " "}, 422, ""),
        ("nothing", {}, 404, "No route"),
        ("audit", {}, 405, "method"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_bad_input_is_refused_with_its_cause(served, path, body, status, cause):
    before = served.site.audit(last=1)
    content = body if isinstance(body, bytes) else json.dumps(body)
    response = served.owner.post(f"/api/{path}", content=content)
    assert (response.status_code, served.site.audit(last=1)) == (status, before)
    assert cause in response.json()["detail"]


def test_a_repair_of_two_is_not_half_made(serve, open_site):
    (site := open_site(ring())).fault("line:1")
    response = serve(site).owner.post("/api/repairs", json={"elements": ["line:1", "line:4"]})
    assert (response.status_code, site.audit()[-1].kind) == (422, "executed")


def test_a_body_of_no_stated_length_and_headers_have_limits_too(served):
    pieces = (b" " * 2**16 for _ in range(17))
    assert served.owner.post("/api/runs", content=pieces).status_code == 413
    unending = head(served, "GET /api/me HTTP/1.1", "X: " + "x" * 2**16).rstrip()
    assert " 400 " in on_the_wire(served, unending)


def test_a_token_is_held_to_its_rate_and_streams_and_a_body_to_its_time(serve, open_site):
    limits = RequestLimits(requests_per_sec=0.001, burst=3, streams=1, body_secs=0.05)
    served = serve(open_site(ring()), limits=limits)
    ann = served.client_for("ann")
    with ann.stream("GET", "/api/events"):
        assert "1 streams open" in ann.get("/api/events").json()["detail"]
    assert ann.get("/api/me").status_code == 200
    refused = ann.get("/api/me")
    assert (refused.status_code, refused.headers["Retry-After"]) == (429, "1")
    assert served.owner.get("/api/me").status_code == 200
    unfinished = head(served, "POST /api/runs HTTP/1.1", "Content-Length: 9") + b"{"
    assert " 408 " in on_the_wire(served, unfinished)


@pytest.mark.parametrize("path", ["/api/me", "/health", "/openapi.json"])
def test_only_the_servers_own_names_are_answered(served, path):
    for host, status in {
        "localhost:80": 200,
        "[::1]:80": 200,
        "GRID.example": 200,
        "other.example": 400,
        "localhost.other.example": 400,
        "": 400,
    }.items():
        assert served.owner.get(path, headers={"Host": host}).status_code == status, host


def test_no_other_origin_is_let_in_and_a_token_counts_only_in_its_header(served):
    asking = {"Origin": "http://other.example", "Access-Control-Request-Method": "POST"}
    for client in (served.owner, served.stranger):
        for method in ("OPTIONS", "GET"):
            assert "access-control" not in str(
                client.request(method, "/api/me", headers=asking).headers
            )
    assert served.stranger.get("/api/me", params={"token": served.token}).status_code == 401


def by_each_road(served, file):
    """What comes of naming a file to a tool, to two kinds of workflow, and to a model."""
    yield served.owner.post("/api/tools/read_note", json={"file": file}).text
    for workflow in ("typed", "untyped"):
        start = {"workflow": workflow, "input": {"file": file}}
        yield served.owner.post("/api/runs", json=start).text
    served.model.replies, served.model.prompts = [("read_note", {"file": file}), "Read."], []
    yield str([chat(served.owner, f"read {file}"), served.model.prompts])
    served.model.replies = ["Which one?"]


def test_a_file_in_the_data_folder_can_be_named(served):
    assert all("public" in text for text in by_each_road(served, "note.txt"))


@pytest.mark.parametrize(
    "file", ["../data-private/note.txt", "{}/data-private/note.txt", "link.txt", "door/note.txt"]
)
def test_no_other_file_can(served, home, file):
    for text in by_each_road(served, file.format(home)):
        assert "Zebrawood" not in text
        assert "outside the site's data folder" in text


def test_nor_can_it_to_a_built_in_tool_or_by_another_tenant(serve, open_site, home):
    east = Site.open(home / "eneros.toml", grid=ring(), tenant="east")
    ann = serve(open_site(ring()), tenants={"east": east}).client_for("ann", tenant="east")
    for tool, argument in {
        "read_note": "file",
        "forecast_load": "history",
        "forecast_renewable": "history",
        "plan_bids": "prices",
    }.items():
        response = ann.post(f"/api/tools/{tool}", json={argument: str(home / "data/note.txt")})
        assert "outside the site's data folder" in response.json()["detail"]


def test_python_is_not_confined(served, home):
    assert served.site.call("read_note", file=home / "data/link.txt").summary == "Zebrawood"


def test_schemathesis_finds_no_server_error(serve, open_site):
    served = serve(open_site(ring(), model=says("Which one?")))
    schema = schemathesis.openapi.from_dict(served.stranger.get("/openapi.json").json())
    operations = [found.ok() for found in schema.exclude(path="/api/events").get_all_operations()]
    assert len(operations) > 10
    for operation in operations:

        @settings(max_examples=6)
        @given(
            operation.as_strategy(GenerationMode.POSITIVE)
            | operation.as_strategy(GenerationMode.NEGATIVE)
        )
        def check(case):
            response = case.call(served.url, headers={"Authorization": f"Bearer {served.token}"})
            case.validate_response(response, [not_a_server_error, response_schema_conformance])

        check()
