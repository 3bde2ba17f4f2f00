"""A worker freezes at each of its calls to the database, and wakes when another has taken over."""

import threading
from contextlib import suppress
from contextvars import Context
from itertools import count

import pytest

from eneros_llm import Outcome, Workflow
from eneros_llm.domain import ConflictError, LedgerLostError
from eneros_llm.ledger import current_term

from actors import Does
from grids import change, ring_with_plant

pytestmark = pytest.mark.cluster


class Freezer:
    """Counts the calls that a site makes while it holds a run."""

    def __init__(self, site, monkeypatch, meanwhile):
        self.services, self.meanwhile = site._services, meanwhile
        self.lock, self.calls_left = threading.Lock(), 0
        for db in (self.services.ledger._db, self.services.checkpoints._db):
            monkeypatch.setattr(db, "connected", self.counted(db.connected))

    def counted(self, connected):
        def call(*args):
            with self.lock:
                if term := current_term.get():
                    self.calls_left -= 1
                    if self.calls_left == 0:
                        self.outlive(term)
            return connected(*args)

        return call

    def outlive(self, term):
        self.services.leases._run("UPDATE workers SET expires = now() WHERE id = %s", term.id)
        term.ends = 0
        Context().run(self.meanwhile)


class Setting:
    """A workflow of one command, with the three ways in which a worker comes to drive it."""

    def __init__(self):
        self.mw, self.loses_the_ledger = 0, False
        self.flow = Workflow("set").step("set", Does("setter", self.step, authority="operator"))

    def step(self, ctx):
        if self.loses_the_ledger:
            self.loses_the_ledger = False
            raise LedgerLostError("cut short")
        return Outcome.propose([change("sgen:0", "p_mw", self.mw)])

    def run(self, site):
        return lambda: [site.run(self.flow, approve=True)]

    def resume(self, site):
        self.loses_the_ledger = True
        with pytest.raises(LedgerLostError):
            site.run(self.flow, approve=True)
        return site.resume

    def approve(self, site):
        waiting = site.run(self.flow).pending
        return lambda: [site.approve(waiting.id)]


@pytest.mark.parametrize("way", [Setting.run, Setting.resume, Setting.approve])
def test_wherever_a_worker_froze_it_learns_only_that_and_the_command_executes_once(
    configure, opened, monkeypatch, way
):
    config = configure(ring_with_plant(), "ledger", toml='[safety]\napproval = "always"')
    site, other, setting = opened(config), opened(config), Setting()
    for each in site, other:
        each._runs.runner(setting.flow)
    freezer = Freezer(site, monkeypatch, meanwhile=lambda: other.resume(approve=True))
    for point in count(1):
        setting.mw, before = 1 + point / 100, len(other.audit())
        drive = way(setting, site)
        freezer.calls_left = point
        with suppress(LedgerLostError, ConflictError):  # or that its permit has been answered
            assert {run.status for run in drive()} <= {"completed"}, point
        entries = other.audit()[before:]
        executed = [e.detail["changes"][0]["value"] for e in entries if e.kind == "executed"]
        endings = [e.detail["status"] for e in entries if e.kind == "ended"]
        assert (executed, endings) == ([setting.mw], ["completed"]) or not entries, point
        if freezer.calls_left > 0:
            break
    assert (point > 20, other.resume(), other.verify_audit().intact) == (True, [], True)
