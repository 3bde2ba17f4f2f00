"""A model's words and a run's transcript, over HTTP."""

from langchain_core.messages import AIMessage

from eneros_llm import Token
from eneros_llm.domain import Consulted
from eneros_llm.server.limits import MAX_UNREAD_BYTES
from eneros_llm.server.routes.streams import _ChatQueue

from clients.serving import chat, events, wait_until
from grids import ring
from streaming import PAUSE, streams

LOOK = ("element_state", {"elements": ["line:0"]})
ASKED = {"request": "how is line 0"}
KEY = {"Idempotency-Key": "one"}


def words(heard):
    return "".join(data["text"] for name, data in heard if name == "token")


def has_ended(site):
    return any(entry.kind == "ended" for entry in site.audit())


def test_tokens_come_while_the_model_writes_and_the_run_comes_last(serve, open_site):
    model = streams(LOOK, f"It{PAUSE} is at 30.1 %.")
    owner = serve(open_site(ring(), model=model)).owner
    with owner.stream("POST", "/api/chat", json=ASKED) as response:
        heard = ((name, data) for name, data, _ in events(response))
        assert next(heard)[0] == "consulted"
        assert next(heard) == ("token", {"agent": "optimal", "text": "It", "checked": False})
        model.go_on()
        *rest, (name, run) = heard
    assert (words(rest), name) == (" is at 30.1 %.", "run")
    assert (run["answer"].splitlines()[0], run["usage"]["calls"]) == ("It is at 30.1 %.", 2)


def test_withheld_words_are_in_tokens_and_the_transcript_alone(serve, open_site):
    site = open_site(ring(), model=streams(LOOK, "It is at 97.5 %.", "No, at 97.5 %."))
    owner = serve(site).owner
    heard = chat(owner, "how is line 0", KEY)
    assert words(heard) == "It is at 97.5 %.\n\nNo, at 97.5 %."
    assert chat(owner, "how is line 0", KEY) == heard[-1:]
    with owner.stream("GET", "/api/events?after=0") as stream:
        feed = events(stream)
        fed = [next(feed) for _ in site.audit()]
    path = f"/api/runs/{heard[-1][1]['id']}"
    others = [each for each in heard if each[0] != "token"]
    assert "at 97.5" not in str([others, fed, owner.get(path).text])
    assert owner.get(f"{path}/transcript").json()[-1]["content"] == "No, at 97.5 %."


def test_thinking_and_half_a_character_are_not_sent(serve, open_site):
    model = streams(f"Well <thi{PAUSE}nk> hm </think>it is a<b \ud83d")
    model.go_on()
    assert words(chat(serve(open_site(ring(), model=model)).owner, "hello")).startswith(
        "Well it is a<b ?"
    )


def test_a_run_ends_though_its_client_has_gone(serve, open_site):
    site = open_site(ring(), model=(model := streams(LOOK, f"It{PAUSE} is fine.")))
    owner = serve(site).owner
    with owner.stream("POST", "/api/chat", json=ASKED, headers=KEY) as response:
        next(name for name, _, _ in events(response) if name == "token")
    model.go_on()
    wait_until(lambda: has_ended(site))
    assert chat(owner, "how is line 0", KEY)[-1][1]["answer"].startswith("It is fine.")


def test_a_run_ends_though_its_client_does_not_read(serve, open_site):
    said = " ".join(["word" * 25_000] * 200)  # more than the sockets' buffers hold
    call = {"name": "grid_totals", "args": {}, "id": "1"}
    site = open_site(ring(), model=streams(AIMessage(said, tool_calls=[call]), "It is fine."))
    with serve(site).owner.stream("POST", "/api/chat", json=ASKED) as response:
        wait_until(lambda: has_ended(site))
        heard = [(name, data) for name, data, _ in events(response)]
    assert 0 < len(words(heard)) < len(said)
    assert said.startswith(words(heard))
    assert heard[-1][1]["answer"].startswith("It is fine.")


async def test_only_a_client_that_falls_behind_loses_tokens_and_it_loses_nothing_else():
    queue, token = _ChatQueue(), Token(agent="a", text="x" * (MAX_UNREAD_BYTES // 4))
    for _ in range(10):
        queue.add(token)
        assert (await queue.next(60)).startswith(b"event: token")
    for _ in range(10):
        queue.add(token)
    queue.add(Consulted(agent="a", tool="load_flow", arguments={}))
    names = [(await queue.next(60)).split()[1] for _ in range(5)]
    assert names == [b"token"] * 4 + [b"consulted"]
    queue.add(token)
    queue.end()
    assert await queue.next(60) == b""
