"""Drills: a command that is cut short, then `eneros resume`, against the same left in peace."""

import shutil
import signal
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial

import pandapower as pp

from eneros_llm.ledger import Ledger

from checkers.steps import findings
from grids import ring, stock
from mishaps import STATE, Mishap, run
from models import SMALL_EMBEDDER

_ALWAYS = "[safety]\napproval = 'always'"
_NO_RECALL = "[agent]\nrecalled_cases = 0"
_TAP = 'Set:{"element":"trafo","index":0,"field":"tap_pos","value":-1}'
_DEEDS = ("started", "scenario", "approved", "declined", "executed", "stuck", "tagged", "ended")


@dataclass(frozen=True)
class Drill:
    grid: object
    line: str
    """`{id}` is the approval that `before` leaves waiting."""
    before: str = ""
    toml: str = ""
    faulted_line: int | None = None
    search: str = ""
    """What to search memory for at the end."""
    flows: str = ""
    """The source of the site's own workflows."""


DRILLS = {
    "heal": Drill(partial(stock, "mv_oberrhein"), "run fdir --fault line:161", faulted_line=161),
    "stuck": Drill(ring, "run fdir --fault line:1 --stuck switch:3", faulted_line=1),
    "yes": Drill(ring, "run fdir --fault line:1 --yes", toml=_ALWAYS, faulted_line=1),
    "approve": Drill(partial(stock, "case9"), "approve {id}", before="act gen:0 p_mw=50000"),
    "decline": Drill(ring, "decline {id}", before="run fdir --fault line:1", toml=_ALWAYS),
    "transfer": Drill(ring, "act switch:13 closed=true switch:4 closed=false"),
    "operations": Drill(partial(stock, "case30"), "run operations"),
    "team": Drill(
        ring,
        f"run crew request={_TAP} --yes",
        toml=_NO_RECALL,
        flows="import llm_crew\nflow = llm_crew.team('crew', 'tapper')",
    ),
    "seat": Drill(
        ring,
        f"run seated request={_TAP} --yes",
        flows="import llm_crew\nflow = llm_crew.seated('seated', 'tapper')",
    ),
    "index": Drill(
        ring,
        "memory add Switch 13 is jammed and would not close",
        before="run fdir --fault line:1",
        toml=SMALL_EMBEDDER,
        faulted_line=1,
        search="a mechanism that has seized",
    ),
}


@dataclass
class Record:
    """What a state folder says has happened, less ids and times."""

    deeds: list = field(default_factory=list)
    steps: list = field(default_factory=list)
    plant: object = None
    cases: list = field(default_factory=list)
    unfinished: int = 0
    problem: str | None = None


def record_in(home):
    if not (home / STATE / "ledger.sqlite").exists():
        return Record()
    with closing(Ledger(home / STATE)) as ledger, ledger.transaction(write=False) as tx:
        deeds, warned = tx.entries(kinds=_DEEDS), {case.id for case in tx.memories.warnings()}
        return Record(
            [(e.kind, e.actor, e.detail.get("status")) for e in deeds],
            [
                {"agent": e.actor, "changes": e.detail["changes"]}
                for e in deeds
                if e.kind == "executed"
            ],
            tx.plant(),
            [(case.kind, case.id in warned) for case in tx.memories.after(0)],
            len(tx.unfinished_runs()),
            tx.verify().problem,
        )


class Rehearsal:
    """A drill's site, and how the drill ends when nothing goes wrong."""

    def __init__(self, name, folder):
        self.drill, self._start = (drill := DRILLS[name]), folder / name / "start"
        self._start.mkdir(parents=True)
        pp.to_json(net := drill.grid(), self._start / "grid.json")
        (self._start / "flows.py").write_text(drill.flows)
        own = "workflows = ['flows.py']" if drill.flows else ""
        toml = f"[site]\ngrid = 'grid.json'\n{own}\n{drill.toml}"
        (self._start / "eneros.toml").write_text(toml)
        waiting = drill.before and run(self._start, drill.before).document["pending"]
        self.line = drill.line.replace("{id}", waiting["id"]) if waiting else drill.line
        self._before = record_in(self._start)
        self.ending = run(home := self.home("in peace"), self.line)
        self.record, self._found = record_in(home), self._search(home)
        assert self._has_begun(home), self.ending
        assert findings(net, self.record.steps, faulted_line=drill.faulted_line) == []

    def home(self, name):
        return shutil.copytree(self._start, self._start.with_name(name))

    def mishap(self, dice, signal=signal.SIGKILL):
        """Each kind of point is as likely as another, and one in three is missed by a little."""
        kind = dice.choice(sorted({point.split()[0] for point in self.ending.points[1:]} | {""}))
        among = [n for n, point in enumerate(self.ending.points) if point.startswith(kind)]
        commits = [n for n, point in enumerate(self.ending.points) if ".sqlite" in point]
        late = dice.uniform(0, 0.05) if dice.random() < 1 / 3 else 0
        return Mishap(dice.choice(dice.choice([among, commits, commits])), signal, late)

    def cut_short(self, name, mishap, again=None):
        """How it ended, and what then differs from peace. `again` befalls the first resume."""
        ended = run(home := self.home(name), self.line, mishap)
        if again:
            run(home, "resume", again)
        problems = self.resumed(home)
        if not problems:
            shutil.rmtree(home)
        return ended, problems

    def resumed(self, home):
        resume = run(home, "resume")
        is_waiting = self._before.unfinished and not self._has_begun(home)
        if (
            resume.code not in (0, self.ending.code, 4 if is_waiting else 0)
            or "Error" in resume.errors
        ):
            return [f"resume exits with {resume.code}: {resume.errors}"]
        if not self._has_begun(home):  # it died before it was on the record, so it is given again
            run(home, self.line)
        found, record = self._search(home), record_in(home)
        problems = [f"{k}: {v}" for k, v in vars(record).items() if v != getattr(self.record, k)]
        for told in resume.document["runs"] if not is_waiting else ():
            same = [k for k in ("status", "path", "steps") if told[k] == self.ending.document[k]]
            problems += [f"its result: {told}"] * (len(same) < 3)
        return problems + [f"the search finds {found}"] * (found != self._found)

    def _has_begun(self, home):
        return replace(record_in(home), plant=None) != replace(self._before, plant=None)

    def _search(self, home):
        if not self.drill.search:
            return None
        searched = run(home, f"memory search {self.drill.search}")
        return searched.errors if searched.code else [hit["kind"] for hit in searched.document]
