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
from providers import OpenAI, Reply


@pytest.fixture(autouse=True)
def no_keys(monkeypatch):
    for name in ACCOUNTS.split():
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
            answered = server.status == 200 and body["messages"][-1]["role"] == "tool"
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
ANTHROPIC_API_KEY ANTHROPIC_AUTH_TOKEN OLLAMA_API_KEY GOOGLE_API_KEY GEMINI_API_KEY
DEEPSEEK_API_KEY"""


@pytest.mark.parametrize("named", ["", "api_key_env = 'OWN_KEY'"])
@pytest.mark.parametrize("provider", ["", "anthropic:", "ollama:", "google_genai:", "deepseek:"])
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


def test_a_server_that_hangs_leaves_its_fallback_the_time_and_none_of_its_key(
    open_site, server, monkeypatch
):
    monkeypatch.setenv("OWN_KEY", "sesame")
    server.delay = 4
    with OpenAI().says(Reply("It joins two feeders.")) as second:
        fallback = f"fallbacks = [{{model = 'second', base_url = '{second.url}'}}]"
        site = open_site(
            ring(), f"{server.toml}timeout_secs = 3\napi_key_env = 'OWN_KEY'\n{fallback}"
        )
        assert site.ask("What is a tie?").answer.startswith("It joins two feeders.")
    assert ["sesame" in sent for sent in [*server.heard, *second.headers]] == [True, False]


def test_a_key_that_a_server_quotes_is_not_shown(open_site, monkeypatch):
    monkeypatch.setenv("OWN_KEY", "sesame")
    with OpenAI().says("quoting") as server:
        server.errors = {"quoting": (401, {"error": {"message": "sesame is no key"}})}
        toml = f"[llm]\nmodel = 'm'\nbase_url = '{server.url}'\napi_key_env = 'OWN_KEY'"
        assert "failed: *** is no key" in open_site(ring(), toml).ask("demand?").answer


def test_a_header_among_the_options_is_sent(open_site, server):
    open_site(ring(), server.toml + "options.default_headers.X-Team = 'grid'").ask("demand?")
    assert "x-team: grid" in server.heard[0].lower()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("options.openai_api_key = 'x'", "only from the environment"),
        ("options.base_url = 'http://127.0.0.1:1'", "goes in base_url"),
        ("fallbacks = [{model = 'a', api_key = 'x'}]", "only from the environment"),
        ("fallbacks = [{seed = 1}]", "needs a model"),
        ("fallbacks = [{model = 'a', max_calls = 1}]", "unknown key"),
        ("fallbacks = 'ollama:x'", "fallbacks"),
    ],
)
def test_a_wrong_setting_is_refused_when_the_site_opens(open_site, line, message):
    with pytest.raises(EnerosError, match=message):
        open_site(ring(), f"[llm]\n{line}")


@pytest.mark.parametrize(
    ("line", "message"),
    [("options.topp = 1", "Did you mean 'top_p'?"), ("options.top_p = 'high'", "top_p Input")],
)
@pytest.mark.parametrize("is_local", [False, True])
def test_a_wrong_option_is_named(open_site, server, line, message, is_local):
    toml = "[llm]\nguided = false\n" if is_local else server.toml
    assert message in open_site(ring(), toml + line).ask("demand?").answer


@pytest.mark.parametrize("provider", ["", "anthropic:", "ollama:", "google_genai:", "deepseek:"])
def test_a_server_that_has_gone_is_named(open_site, server, provider):
    server.toml = server.toml.replace("Qwen/", provider)
    server.toml += "" if provider == "ollama:" else "options.max_retries = 0"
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
        ("google_genai:gemini", "Set GOOGLE_API_KEY"),
        ("deepseek:v4", "Set DEEPSEEK_API_KEY"),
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
        ("google_genai:gemini", "ChatGoogleGenerativeAI"),
        ("deepseek:v4", "ChatDeepSeek"),
    ],
)
def test_each_providers_client_is_built(monkeypatch, tmp_path, name, kind):
    for provider in ("ANTHROPIC", "OPENAI", "GEMINI", "DEEPSEEK"):
        monkeypatch.setenv(f"{provider}_API_KEY", "x")
    assert (
        type(ModelSource(LlmSettings(model=name), tmp_path).load(download=False)).__name__ == kind
    )
