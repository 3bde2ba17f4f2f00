"""The real provider clients, against a server on loopback."""

import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from eneros_llm import EnerosError
from eneros_llm.config import LlmSettings
from eneros_llm.reasoning import ModelSource

from grids import ring


@pytest.fixture(autouse=True)
def no_keys(monkeypatch):
    for name in ("OPENAI_API_KEY", "ANTHROPIC_API_KEY"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def server():
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            server.keys.append(self.headers["Authorization"])
            server.heard.append(str(self.headers))
            time.sleep(server.delay)
            call = {
                "id": "a",
                "type": "function",
                "function": {"name": "grid_totals", "arguments": "{}"},
            }
            answered = body["messages"][-1]["role"] == "tool"
            message = {"content": "Demand is 6 MW."} if answered else {"tool_calls": [call]}
            choice = {
                "index": 0,
                "finish_reason": "stop",
                "message": {"role": "assistant", **message},
            }
            self.send_response(server.status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Retry-After-Ms", "1")
            self.end_headers()
            self.wfile.write(json.dumps({"id": "1", "model": "m", "choices": [choice]}).encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.status, server.delay, server.keys, server.heard = 200, 0, [], []
        server.toml = f"[llm]\nmodel = 'Qwen/Qwen3-8B'\nbase_url = 'http://127.0.0.1:{server.server_port}/v1'\n"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def test_an_openai_compatible_server_needs_no_key(open_site, server):
    assert open_site(ring(), server.toml).ask("demand?").answer.startswith("Demand is 6 MW.")


def test_a_key_comes_from_the_variable_that_is_named_and_is_never_stored(
    open_site, server, monkeypatch, tmp_path
):
    monkeypatch.setenv("OWN_KEY", "sesame-1234")
    open_site(ring(), server.toml + "api_key_env = 'OWN_KEY'", state=tmp_path / "s").ask("demand?")
    assert set(server.keys) == {"Bearer sesame-1234"}
    assert not any(b"sesame" in file.read_bytes() for file in (tmp_path / "s").glob("*.sqlite*"))
    with pytest.raises(EnerosError, match="only from the environment"):
        open_site(ring(), "[llm]\napi_key = 'sesame'")


ACCOUNTS = """OPENAI_API_KEY OPENAI_ADMIN_KEY OPENAI_ORG_ID OPENAI_ORGANIZATION OPENAI_PROJECT_ID
ANTHROPIC_API_KEY ANTHROPIC_AUTH_TOKEN OLLAMA_API_KEY"""


@pytest.mark.parametrize("named", ["", "api_key_env = 'OWN_KEY'"])
@pytest.mark.parametrize("provider", ["", "anthropic:", "ollama:"])
def test_a_base_url_is_sent_nothing_of_an_account_but_the_key_that_is_named(
    open_site, server, monkeypatch, provider, named
):
    for variable in ACCOUNTS.split():
        monkeypatch.setenv(variable, f"private-{variable}")
    headers = "X-Team: private-1\nauthorization: Bearer private-2\nx-api-key: private-3"
    for variable in ("OPENAI_CUSTOM_HEADERS", "ANTHROPIC_CUSTOM_HEADERS"):
        monkeypatch.setenv(variable, headers)
    monkeypatch.setenv("OWN_KEY", "sesame")
    server.status = 401
    run = open_site(ring(), server.toml.replace("Qwen/", provider) + named).ask("demand?")
    assert "api_key_env" in run.answer
    assert [("private" in sent, "sesame" in sent) for sent in server.heard] == [
        (False, bool(named))
    ]


@pytest.mark.parametrize(
    ("status", "mend"), [(429, "wait, then ask again"), (401, "API key"), (500, "is up")]
)
def test_a_refusal_says_what_to_do_and_the_thread_goes_on(open_site, server, status, mend):
    site, server.status = open_site(ring(), server.toml), status
    run = site.ask("demand?", thread="a")
    assert (run.status, mend in run.answer) == ("failed", True)
    server.status = 200
    assert site.ask("demand?", thread="a").status == "completed"


def test_a_slow_server_is_given_up_on(open_site, server):
    server.delay = 1
    assert (
        "raise [llm] timeout_secs"
        in open_site(ring(), server.toml + "timeout_secs = 0.2").ask("demand?").answer
    )


def test_a_server_that_has_gone_is_named(open_site, server):
    server.shutdown()
    server.server_close()
    assert (
        f"127.0.0.1:{server.server_port}/v1 is up"
        in open_site(ring(), server.toml).ask("demand?").answer
    )


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ("openai:gpt-5", "Set OPENAI_API_KEY"),
        ("anthropic:claude", "Set ANTHROPIC_API_KEY"),
        ("nonsense", "provider:name"),
        ("groq:x", "provider's package"),
    ],
)
def test_a_model_that_cannot_be_set_up_says_why(open_site, model, message):
    assert message in open_site(ring(), f"[llm]\nmodel = '{model}'").ask("demand?").answer


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("anthropic:claude", "ChatAnthropic"),
        ("ollama:qwen3:8b", "ChatOllama"),
        ("openai:gpt-5", "ChatOpenAI"),
    ],
)
def test_each_providers_client_is_built(monkeypatch, tmp_path, name, kind):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "x")
    monkeypatch.setenv("OPENAI_API_KEY", "x")
    assert (
        type(ModelSource(LlmSettings(model=name), tmp_path).load(download=False)).__name__ == kind
    )
