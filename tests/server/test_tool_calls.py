"""Tool calls that take long, wait, or lose their client."""

import socket
import threading
from contextlib import ExitStack, contextmanager

import pytest

from eneros_llm.server import app, tool_calls
from eneros_llm.server.limits import RequestLimits

from clients.endless import endless_tool
from clients.serving import head, wait_until
from grids import ring, stock


@contextmanager
def calling(served, tool, count):
    """Sends calls whose connections close at the end of the block, the latest first."""
    with ExitStack() as connections:
        for _ in range(count):
            line = connections.enter_context(socket.create_connection(("127.0.0.1", served.port)))
            line.sendall(head(served, f"POST /api/tools/{tool} HTTP/1.1", "Content-Length: 0"))
        yield


def health(served):
    answer = served.stranger.get("/health")
    return answer.status_code, answer.json()["status"]


def tool_threads():
    return [each for each in threading.enumerate() if each.name == "eneros-owner"]


def test_abandoned_sweeps_stop_and_hold_nothing_up(serve, open_site):
    served = serve(open_site(stock("mv_oberrhein")))
    with calling(served, "fault_sweep", 6):
        wait_until(lambda: len(tool_threads()) == 4)
        assert served.owner.post("/api/tools/load_flow", timeout=10).json()["converged"]
    wait_until(lambda: not tool_threads(), 10)


def test_a_call_that_is_abandoned_while_it_waits_never_begins(serve, open_site, monkeypatch):
    monkeypatch.setattr(app, "_LONG_WAIT_SECS", 0.05)
    served = serve(site := open_site(ring()))
    with endless_tool(site) as endless:
        with calling(served, "endless", 4):
            wait_until(lambda: len(endless.running) == 4)
            assert health(served) == (200, "ok")
            with calling(served, "endless", 2):
                wait_until(lambda: health(served) == (200, "busy"))
            wait_until(lambda: health(served) == (200, "ok"))
        wait_until(lambda: not endless.running)
        assert len(endless.begun) == 4


def test_a_call_that_waits_is_answered_in_its_turn(serve, open_site):
    served = serve(site := open_site(ring()))
    with endless_tool(site) as endless, calling(served, "endless", 4):
        wait_until(lambda: len(endless.running) == 4)
        threading.Timer(0.3, endless.over.set).start()
        assert served.owner.post("/api/tools/endless").json() == {"summary": "done"}


@pytest.mark.parametrize(("can_stop", "status"), [(True, 429), (False, 503)])
def test_health_says_when_tool_calls_are_refused(serve, open_site, monkeypatch, can_stop, status):
    monkeypatch.setattr(tool_calls, "MOST_ABANDONED", 2)
    served = serve(site := open_site(ring()), limits=RequestLimits(work_in_hand=2))
    with endless_tool(site, can_stop=can_stop) as endless, ExitStack() as connected:
        connected.enter_context(calling(served, "endless", 2))
        wait_until(lambda: len(endless.running) == 2)
        if not can_stop:
            connected.close()
        wait_until(lambda: served.owner.post("/api/tools/load_flow").status_code == status)
        wait_until(lambda: health(served) == (503, "overloaded"))
    wait_until(lambda: health(served) == (200, "ok"))
    assert served.owner.post("/api/tools/load_flow").status_code == 200


def test_a_servers_caller_is_sent_to_no_terminal_for_a_tools_name(serve, open_site):
    said = serve(open_site(ring())).owner.post("/api/tools/load_flo").json()
    assert "Did you mean 'load_flow'?" in said["detail"]
    assert "eneros" not in str(said)
