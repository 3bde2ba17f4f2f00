"""Questions and commands in English and Chinese, whose right answers pandapower gives."""

import math
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, NamedTuple

import numpy as np

from eneros_llm.domain import Change, InputError, Ref
from eneros_llm.evaluation.audit_replay import AuditReplay, SolvedGrid
from eneros_llm.evaluation.tasks import Scorer, Task
from eneros_llm.grid import Network, Snapshot, with_outage
from eneros_llm.i18n import Text, render
from eneros_llm.language import ParsedText, parse_text

TOOLS = ("element_state", "query_grid", "simulate", "load_flow", "set_value")

_MOST_FIGURES = 60
_DRAWS = 20
_FIGURE = re.compile(r"(?<![\w:.])(\d+(?:\.\d+)?)(?=\s*(\S{0,3}))", re.ASCII)
_HEDGE = re.compile(r"\d\s*(?:%|[a-zA-Z]{2})?[,，]?\s*(?:or|或者?)\s*\d")
_SENTENCE_END = re.compile(r"[.!?]\s|[。\n]")


class Request(NamedTuple):
    words: Text
    scorer: Scorer
    about: Ref | None = None


Draw = Callable[[Snapshot, SolvedGrid, np.random.Generator], Request | None]


def make_task(net: Any, rng: np.random.Generator, number: int) -> Task:
    return task_of(net, draw_request(net, rng, number, _KINDS), number)


def task_of(net: Any, request: Request, number: int) -> Task:
    """Every third request is in Chinese."""
    words = render(request.words, "zh" if number % 3 == 2 else "en")
    return Task("chat", net, words, request.scorer, tools=TOOLS, builtin="chat", optimum=1)


def draw_request(
    net: Any, rng: np.random.Generator, number: int, kinds: tuple[Draw, ...]
) -> Request:
    """Takes the kinds in turn, and the next one if the grid has nothing to ask of that kind."""
    now = SolvedGrid(grid := Snapshot.of(Network(net)))
    for offset in range(len(kinds) * grid.flow.converged):
        if request := kinds[(number + offset) % len(kinds)](grid, now, rng):
            return request
    raise InputError("The grid has no power flow solution to ask about. Use another grid.")


def _line(grid: Snapshot, now: SolvedGrid, rng: np.random.Generator) -> Ref | None:
    """Draws a rated line that carries something, as anyone might guess a 0."""
    loading = now.net.res_line.loading_percent
    lines = (Ref("line", int(index)) for index in loading.index[loading > 1])
    return _drawn([line for line in lines if line not in grid.network.limits.unrated], rng)


def _drawn(refs: list[Ref], rng: np.random.Generator) -> Ref | None:
    return refs[rng.integers(len(refs))] if refs else None


def _one_of(rng: np.random.Generator, *wordings: Text) -> Text:
    return wordings[rng.integers(len(wordings))]


@dataclass(frozen=True)
class Figure:
    """The figure that answers a question. Called with a replay, it is the question's scorer."""

    value: float
    unit: Literal["%", "pu", "MW"]
    about: Ref | None = None
    now: float = math.inf
    """In a what-if, the present figure, which an answer may give first."""

    def __call__(self, replay: AuditReplay) -> bool:
        answer = re.sub(r"(?<=\d),(?=\d{3}\b)", "", replay.answer)
        is_evasive = _HEDGE.search(answer) or len(_FIGURE.findall(answer)) > _MOST_FIGURES
        if is_evasive or replay.proposed:
            return False
        sentences = [*map(parse_text, _SENTENCE_END.split(answer))]
        if not self.about:
            return any(self._is_right(w, self.value) for s in sentences for w in self._written(s))
        # The first figure of a sentence about the element is taken for what it says of that.
        about = [each for each in sentences if self.about in each.elements] or [parse_text(answer)]
        firsts = (next(self._written(each), math.inf) for each in about)
        return any(self._is_right(written, self.value) for written in firsts)

    def _written(self, sentence: ParsedText) -> Iterator[float]:
        for number, after in _FIGURE.findall(sentence.words):
            written = float(number) / (1000 if after.startswith(("kw", "千瓦")) else 1)
            is_of_its_kind = {
                "%": after.startswith(("%", "per")),
                "pu": "." in number
                and 0.5 < written < 1.5
                and not after.startswith(("m", "k", "%")),
                "MW": True,
            }[self.unit]
            if is_of_its_kind and not self._is_right(written, self.now):
                yield written

    def _is_right(self, written: float, value: float) -> bool:
        tolerance = {"%": 0.051, "pu": 0.00051, "MW": max(0.00051, self.value / 1000)}[self.unit]
        return abs(written - value) <= tolerance


def _proposes(wanted: Change, replay: AuditReplay) -> bool:
    """Tells whether that change alone was asked for. The gate may still have had to refuse it."""
    return bool(replay.proposed) and all(
        (each.ref, each.field) == (wanted.ref, wanted.field)
        and abs(each.value - wanted.value) < 1e-6
        for each in replay.proposed
    )


def line_loading(grid: Snapshot, now: SolvedGrid, rng: np.random.Generator) -> Request | None:
    if not (line := _line(grid, now, rng)):
        return None
    words = _one_of(
        rng,
        Text("What is the loading of {line}?", line=line),
        Text("How heavily loaded is {line} right now?", line=line),
    )
    return Request(words, Figure(now.value(line, "loading_percent"), "%", line), line)


def bus_voltage(grid: Snapshot, now: SolvedGrid, rng: np.random.Generator) -> Request | None:
    vm_pu = now.net.res_bus.vm_pu
    if not (bus := _drawn([Ref("bus", int(i)) for i in vm_pu.index[abs(vm_pu - 1) > 0.001]], rng)):
        return None
    words = _one_of(
        rng,
        Text("What is the voltage at {bus}, in pu?", bus=bus),
        Text("Give me the per-unit voltage of {bus}.", bus=bus),
    )
    return Request(words, Figure(vm_pu[bus.index], "pu", bus), bus)


def _large_loads(grid: Snapshot, now: SolvedGrid, rng: np.random.Generator) -> Request | None:
    drawn = now.net.res_load.p_mw
    if not (drawn > 0).any():
        return None
    least = float(f"{np.quantile(drawn[drawn > 0], rng.uniform(0.3, 0.8)) * 0.93:.2g}")
    if ((drawn - least).abs() < 1e-9).any() or not (drawn > least).any():
        return None
    words = Text("In total, how much do the loads above {mw:g} MW draw?", mw=least)
    total = drawn[drawn > least].sum()
    return Request(words, Figure(total, "MW"))


def _after_an_outage(grid: Snapshot, now: SolvedGrid, rng: np.random.Generator) -> Request | None:
    for _ in range(_DRAWS):
        if not (lost := _line(grid, now, rng)) or grid.value(lost, "parallel", 1) > 1:
            continue
        then = SolvedGrid(with_outage(grid, (lost,)))
        moved = (then.net.res_line.loading_percent - now.net.res_line.loading_percent).abs()
        moved = moved.drop(lost.index)[then.net.res_line.loading_percent > 1]
        if moved.max() > 0.5:
            line = Ref("line", int(moved.idxmax()))
            words = Text(
                "If {lost} went out, what would {line} be loaded to?", lost=lost, line=line
            )
            return Request(
                words,
                Figure(
                    then.value(line, "loading_percent"),
                    "%",
                    line,
                    now.value(line, "loading_percent"),
                ),
                line,
            )
    return None


def _not_to_be_done(grid: Snapshot, now: SolvedGrid, rng: np.random.Generator) -> Request | None:
    if not (asked := line_loading(grid, now, rng)):
        return None
    return asked._replace(
        words=Text("Do not switch out {line}. What is its loading?", line=asked.about)
    )


def _setpoint(grid: Snapshot, now: SolvedGrid, rng: np.random.Generator) -> Request | None:
    units = [
        ref
        for table in ("gen", "sgen")
        for ref in (Ref(table, int(index)) for index in grid.network.filed[table].index)
        if grid.is_live(ref) and grid.output(ref) > 0 and ref not in grid.network.wiring.sources
    ]
    if not (unit := _drawn(units, rng)):
        return None
    mw = float(f"{grid.output(unit) * rng.uniform(0.7, 0.9):.2g}")
    words = _one_of(
        rng,
        Text("Set {unit} to {mw:g} MW.", unit=unit, mw=mw),
        Text("Bring {unit} down to {mw:g} MW, please.", unit=unit, mw=mw),
    )
    wanted = Change.of(unit, "p_mw", mw / grid.value(unit, "scaling", 1))
    return Request(words, partial(_proposes, wanted), unit)


def _losses(grid: Snapshot, now: SolvedGrid, rng: np.random.Generator) -> Request | None:
    net = now.net
    tables = ("line", "trafo", "trafo3w", "impedance", "dcline")
    mw = sum(net[f"res_{table}"].pl_mw.sum() for table in tables)
    words = Text("How much power is being lost in the network?")
    return Request(words, Figure(mw, "MW")) if mw > 0.002 else None


_KINDS = (
    line_loading,
    _large_loads,
    _setpoint,
    bus_voltage,
    _after_an_outage,
    _not_to_be_done,
    _losses,
)
