"""What holds with each provider's real LangChain client, against that provider's rules."""

import asyncio
import json
from contextlib import ExitStack

import pytest

from eneros_llm.domain import Token

from grids import ring, stock
from providers import PROVIDERS, THOUGHT, Anthropic, Ollama, OpenAI, OpenAIResponses, Reply

FLOW = ("load_flow", {})
LOADS = ("query_grid", {"table": "load", "aggregate": [{"field": "p_mw", "how": "sum"}]})
SET = ("set_value", {"element": "gen:1", "how": "to", "amount": 90})
DEMAND = Reply("The demand is 315 MW.")


def inline(table):
    pairs = (
        f"{k} = {inline(v) if isinstance(v, dict) else json.dumps(v)}" for k, v in table.items()
    )
    return f"{{{', '.join(pairs)}}}"


def words(run):
    """Returns an answer without the line that names the tools."""
    return run.answer.partition("\n[")[0]


def named(server, **options):
    return {"model": server.model, "base_url": server.url, "options": server.options | options}


@pytest.fixture
def serve():
    """Starts servers. When the test ends, no request may have broken a provider's rule."""
    servers = []
    with ExitStack() as running:
        yield lambda kind: servers.append(running.enter_context(kind())) or servers[-1]
    assert [rule for server in servers for rule in server.broken_rules] == []


@pytest.fixture(params=PROVIDERS, ids=lambda kind: kind.__name__)
def server(request, serve):
    return serve(request.param)


@pytest.fixture(scope="module")
def case9():
    return stock("case9")


@pytest.fixture
def site_on(open_site, case9):
    def site_on(server, more="", grid=None, streams=False, **options):
        options |= {"streaming": True} if streams and not isinstance(server, Ollama) else {}
        lines = [f"model = '{server.model}'", f"base_url = '{server.url}'", more]
        lines += [f"options = {inline(server.options | options)}"]
        return open_site(grid or case9, "\n".join(["[llm]", *lines]))

    return site_on


@pytest.mark.parametrize("streams", [False, True], ids=["whole", "streamed"])
def test_a_thinking_model_hands_off_calls_in_parallel_and_answers(server, site_on, streams):
    hand_off = Reply(calls=[("hand_off", {"agent": "optimal"})])
    server.says(hand_off, Reply("I will look.", [FLOW, LOADS]), Reply(calls=[LOADS]), DEMAND)
    run = site_on(server, streams=streams).ask("What is the demand?")
    assert (run.status, words(run)) == ("completed", DEMAND.text)
    first, *_, last = server.requests[-4:]
    assert len(server.offered(last)) < len(server.offered(first))
    assert json.dumps(last).count("sum_p_mw\\") + json.dumps(last).count('sum_p_mw"') >= 2


def test_its_words_are_streamed_without_its_thinking_and_its_tokens_are_counted(server, site_on):
    site, told = site_on(server.says(Reply(calls=[LOADS]), DEMAND)), []
    run = site.ask("What is the demand?", tokens=True, progress=told.append)
    assert "".join(each.text for each in told if isinstance(each, Token)) == DEMAND.text
    assert (run.usage.input_tokens, run.usage.output_tokens) == (2 * 10, 2 * 5)


def test_a_command_waits_for_the_operator_and_is_then_carried_out(server, site_on):
    site = site_on(server.says(Reply(calls=[SET]), Reply("Done.")))
    run = site.ask("Set gen 1 to 90 MW")
    assert site.snapshot().value("gen:1", "p_mw") == 85
    run = site.approve(run.pending.id)
    assert (run.status, site.snapshot().value("gen:1", "p_mw")) == ("completed", 90)
    assert THOUGHT not in run.answer


@pytest.mark.parametrize("streams", [False, True], ids=["whole", "streamed"])
def test_a_reply_that_is_not_whole_is_no_answer_and_no_proposal(server, site_on, streams):
    site, endings = site_on(server, streams=streams), {"cut": "was cut off"}
    endings |= {} if isinstance(server, Ollama) else {"refused": "refused to answer"}
    endings |= {"dropped": "broke off"} if streams else {}
    for ending, why in endings.items():
        server.says(Reply("It is safe to", [SET], ending))
        run = site.ask("Set gen 1 to 90 MW", approve=True)
        assert (run.status, why in run.answer, "safe" in run.answer) == ("failed", True, False)
    assert site.snapshot().value("gen:1", "p_mw") == 85


def test_a_reply_that_only_thinks_is_no_answer(server, site_on):
    run = site_on(server.says(Reply())).ask("What is a tie switch?")
    assert (run.answered, "has no words" in run.answer) == (False, True)
    assert THOUGHT not in run.answer


def test_a_failure_names_its_cause_and_the_thread_goes_on(server, site_on):
    site = site_on(server)
    for failure, cause in {
        "limited": "limiting the rate",
        "bad key": "Check the API key",
        "no credit": "no credit left",
        "rejected": "top_k is out of range. It rejected the request",
        "overloaded": "The fault is the server's",
    }.items():
        server.says(failure)
        run = site.ask("What is the demand?", thread="a")
        assert cause in run.answer
        assert (run.status, "{" in run.answer) == ("failed", False)
    server.says(Reply(calls=[LOADS]), DEMAND)
    assert words(site.ask("What is the demand?", thread="a")) == DEMAND.text


def test_sampling_and_the_providers_own_options_reach_it_from_each_event_loop(server, site_on):
    site = site_on(server, "temperature = 0.5\nseed = 7\nmax_tokens = 2000", top_p=0.25)
    for _ in range(2):
        server.says(Reply(calls=[LOADS]), DEMAND)
        assert words(asyncio.run(site.aask("What is the demand?"))) == DEMAND.text
    seed = None if isinstance(server, Anthropic | OpenAIResponses) else 7
    assert server.sampling(server.requests[-1]) == (0.5, seed, 2000)
    assert "0.25" in json.dumps(server.requests[-1])


def test_it_chooses_among_restoration_plans(server, site_on):
    rationale = "It needs the least switching of all."
    server.says(Reply(calls=[("choose_plan", {"plan": 2, "rationale": rationale})]))
    site = site_on(server, "advise = true", grid=stock("case33bw"))
    assert site.run("fdir", {"fault": "line:10"}).status == "completed"
    (asked,) = [entry.detail["asked"] for entry in site.audit() if entry.kind == "verdict"]
    assert (asked["chosen_by"], asked["reason"]) == ("model", rationale)


def test_it_takes_over_from_a_model_that_fails_in_the_middle_of_its_work(server, serve, site_on):
    first = serve(OpenAI if isinstance(server, Anthropic) else Anthropic)
    first.says(Reply(calls=[LOADS]), Reply(calls=[FLOW]), "overloaded")
    site = site_on(first, f"temperature = 0.5\nfallbacks = [{inline(named(server))}]")
    server.says(DEMAND)
    assert words(site.ask("What is the demand?")) == DEMAND.text
    assert server.sampling(server.requests[-1])[0] == 0.5
    assert THOUGHT not in json.dumps(server.requests)


def test_claude_with_a_thinking_budget_goes_on_after_a_hand_off(serve, site_on):
    server = serve(Anthropic).says(Reply(calls=[LOADS]), DEMAND)
    server.model = "anthropic:claude-haiku-4-5"
    site = site_on(server, thinking={"type": "enabled", "budget_tokens": 1024})
    assert words(site.ask("What is the demand?")) == DEMAND.text
    assert ["thinking" in body for body in server.requests] == [True, False]


def test_ollama_is_not_sent_more_than_its_context_holds(serve, site_on):
    server = serve(Ollama).says(DEMAND)
    run = site_on(server, grid=ring(), num_ctx=4096).ask("What is the demand?")
    assert (run.status, "num_ctx is 4096" in run.answer, server.requests) == ("failed", True, [])
