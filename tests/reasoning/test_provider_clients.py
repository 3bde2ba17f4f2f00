"""The chat model that a `ModelSource` returns, as any caller of `bind_tools` finds it."""

import json

import pytest
from langchain.agents import create_agent
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage
from langchain_core.tools import tool

from eneros_llm import EnerosError
from eneros_llm.config import LlmSettings
from eneros_llm.reasoning import ModelSource
from eneros_llm.reasoning.models.completions import require_whole, without_thinking
from eneros_llm.reasoning.models.few_shot import as_turns, output_in

from providers import PROVIDERS, THOUGHT, Anthropic, Compatible, Gemini, Ollama, OpenAI, Reply
from scripted import says

EITHER = {
    "name": "find",
    "description": "Find an element.",
    "parameters": {
        "$defs": {"Id": {"type": "integer", "enum": [1, 2]}},
        "anyOf": [
            {
                "properties": {"table": {"const": "bus"}, "bus": {"$ref": "#/$defs/Id"}},
                "required": ["table", "bus"],
            },
            {
                "properties": {"table": {"const": "line"}, "name": {"type": "string"}},
                "required": ["table", "name"],
            },
        ],
    },
}
FOUND = Reply(calls=[("find", {"table": "bus", "bus": 1})])


@pytest.fixture(params=PROVIDERS, ids=lambda kind: kind.__name__)
def server(request):
    with request.param() as server:
        yield server
    assert server.broken_rules == []


@pytest.fixture
def load(tmp_path):
    def load(server=None, given=None, **more):
        own = {"model": server.model, "base_url": server.url} if server else {}
        return ModelSource(LlmSettings(**own | more), tmp_path, given).load(download=False)

    return load


def test_a_call_is_forced_where_it_can_be_and_asked_for_elsewhere(server, load):
    reply = load(server.says(FOUND)).bind_tools([EITHER], tool_choice="any").invoke("Bus 1?")
    assert [call["args"] for call in reply.tool_calls] == [{"table": "bus", "bus": 1}]
    sent = server.requests[-1]
    is_asked = "Answer by calling a tool." in json.dumps(sent)
    assert (server.is_forced(sent), is_asked) == (
        server.honours_forcing,
        not server.honours_forcing,
    )


def test_a_union_of_parameters_becomes_one_object_that_needs_what_all_need(load):
    with Anthropic().says(FOUND) as server:
        load(server).bind_tools([EITHER]).invoke("Bus 1?")
    assert server.requests[0]["tools"][0]["input_schema"] == {
        "type": "object",
        "properties": {
            "table": {"anyOf": [{"const": "bus"}, {"const": "line"}]},
            "bus": {"type": "integer", "enum": [1, 2]},
            "name": {"type": "string"},
        },
        "required": ["table"],
    }


@pytest.mark.parametrize("mode", ["updates", "messages"])
async def test_a_plain_agent_calls_a_tool_whose_name_the_provider_would_refuse(server, load, mode):
    @tool("grid.线路负载率" + "_" * 64)
    def loading(line: int | None = None) -> str:
        """Give a line's loading."""
        return f"line {line} is at 40 %"

    server.says(lambda body: Reply(calls=[(server.offered(body)[0], {"line": 4})]), Reply("40 %"))
    agent = create_agent(load(server), [loading])
    events = [e async for e in agent.astream({"messages": "Line 4?"}, stream_mode=["values", mode])]
    _, call, result, answer = [data for kind, data in events if kind == "values"][-1]["messages"]
    assert (call.tool_calls[0]["name"], result.text) == (loading.name, "line 4 is at 40 %")
    assert without_thinking(answer.text).strip() == "40 %"
    assert answer.usage_metadata["total_tokens"] == 15


def test_an_example_call_with_no_result_is_given_one(server, load):
    example = AIMessage("", tool_calls=[{"name": "find", "args": {"table": "line"}, "id": "a"}])
    model = load(server.says(FOUND)).bind_tools([EITHER])
    model.invoke([HumanMessage("Line?"), example, HumanMessage("Bus 1?")])
    assert "This call was not run." in json.dumps(server.requests[-1])


@pytest.mark.parametrize("streaming", [False, True])
@pytest.mark.parametrize(("later", "is_kept"), [("Be brief.", True), ("Be thorough.", False)])
def test_claude_gets_its_thinking_back_only_under_the_same_prompt(load, later, is_kept, streaming):
    with Anthropic().says(FOUND) as server:
        model = load(server, options={"streaming": streaming}).bind_tools([EITHER])
        said = [HumanMessage("Bus 1?")]
        for system in ("Be brief.", "Be brief.", later):
            reply = model.invoke([SystemMessage(system), *said])
            said += [reply, ToolMessage("found", tool_call_id=reply.tool_calls[0]["id"])]
    assert json.dumps(server.requests[-1]).count(THOUGHT) == 2 * is_kept


def test_ollama_is_told_each_parameters_type_and_an_objects_fields(load):
    where = {"type": "object", "properties": {"field": {"type": "string"}}}
    properties = {
        "limit": {"anyOf": [{"type": "integer"}, {"type": "null"}], "description": "At most"},
        "value": {"anyOf": [{"type": "number"}, {"type": "string"}]},
        "where": {"$ref": "#/$defs/Where"},
    }
    function = {
        "name": "query",
        "parameters": {"$defs": {"Where": where}, "properties": properties},
    }
    with Ollama().says(Reply("None.")) as server:
        load(server).bind_tools([function]).invoke("Any?")
    assert server.requests[0]["tools"][0]["function"]["parameters"]["properties"] == {
        "limit": {"type": "integer", "description": "At most"},
        "value": {"type": ["number", "string"]},
        "where": {"type": "object", "description": f"JSON Schema: {json.dumps(where)}"},
    }


def test_a_server_is_not_sent_again_what_it_has_refused_once(load):
    with Compatible().says(FOUND) as server:
        model = load(server).bind_tools([EITHER], tool_choice="any")
        model.invoke("Bus 1?")
        model.invoke("Bus 1?")
    assert len(server.requests) == 2 + 2


def test_a_streamed_call_that_stops_in_a_figure_is_not_completed(load):
    class Truncating(OpenAI):
        def write(self, *given):
            return super().write(*given).replace("90}", "9")

    with Truncating().says(Reply(calls=[("find", {"amount": 90})])) as server:
        reply = load(server, options={"streaming": True}).invoke("Set it to 90")
    with pytest.raises(EnerosError, match="broke off"):
        require_whole(reply, "it")


def test_a_prompt_that_gemini_blocks_is_a_refusal(load):
    class Blocking(Gemini):
        def write(self, *_):
            return {"promptFeedback": {"blockReason": "SAFETY"}}

    with Blocking().says(Reply()) as server, pytest.raises(EnerosError, match="refused"):
        require_whole(load(server).invoke("Hello"), "it")


def test_a_users_own_client_is_adapted_and_is_itself_left_as_it_was(load):
    from langchain_anthropic import ChatAnthropic

    with Anthropic().says(FOUND) as server:
        own = ChatAnthropic(model="claude-opus-5-5", base_url=server.url, api_key="x", timeout=9)
        model = load(given=own, max_tokens=77)
        assert model.bind_tools([EITHER], tool_choice="any").invoke("Bus 1?").tool_calls
    assert (server.requests[0]["max_tokens"], type(own)) == (77, ChatAnthropic)
    assert own.max_tokens != 77


def test_an_agent_that_brings_a_model_takes_only_the_sites_budget(tmp_path):
    settings = LlmSettings(temperature=1, fallbacks=["ollama:x"], max_calls=3)
    own = ModelSource(settings, tmp_path).for_agent({"seed": 5}, says("Hello"), "a").settings
    assert (own.sampling(), own.fallbacks, own.max_calls) == ({"seed": 5}, (), 3)


def test_the_model_in_this_process_gets_its_settings(load, tmp_path, monkeypatch):
    monkeypatch.setattr("eneros_llm.reasoning.models.local.LocalChatModel.load", lambda _: None)
    (tmp_path / "weights").mkdir()
    model = load(model="weights", temperature=0.5, seed=7, max_tokens=9, options={"top_p": 0.25})
    assert (model.temperature, model.seed, model.max_tokens, model.top_p) == (0.5, 7, 9, 0.25)


def test_advice_has_no_fallback_that_would_need_a_download(load):
    assert load(model="ollama:x", fallbacks=["nobody/not-downloaded"]).fallbacks == []


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("<think>Hm.</think>Yes.", "Yes."),
        ("<thinking>Hm.</thinking>Yes.", "Yes."),
        ("Hm.</think>Yes.", "Yes."),
        ("<think>Hm, 7 MW", ""),
        ("\n<thi", ""),
        ("vm_pu < 0.9, I think", "vm_pu < 0.9, I think"),
    ],
)
def test_thinking_is_no_part_of_the_words(text, words):
    assert without_thinking(text) == words


def test_a_server_is_shown_the_nearest_readings_as_turns():
    system, *turns = as_turns("Translate.", "one => 1\n", "two => 2\nthree\nor so =>")
    assert system.text.endswith("one => 1\n")
    assert [(m.type, m.text) for m in turns] == [
        ("human", "two"),
        ("ai", "2"),
        ("human", "three\nor so"),
    ]


@pytest.mark.parametrize("reply", ["3", "```text\n3\n```", "three => `3`\nfour => 4"])
def test_a_reading_is_found_in_what_a_server_wraps_it_in(reply):
    assert output_in(reply) == "3"
