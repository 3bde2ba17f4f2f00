"""A menu of priced actions: as a user writes it, and as the search counts its sets."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from pydantic import Field

from eneros_llm.concurrency import lazy
from eneros_llm.domain import Change, InputError, Ref, Value, Violation
from eneros_llm.grid import Floats, Snapshot
from eneros_llm.i18n import Text
from eneros_llm.planning.opf.controls import Controls
from eneros_llm.rules import Transition, check_operable
from eneros_llm.rules.devices import OPERABLE, within_range

MAX_OPTIONS = 2000
MAX_OPTION_CHANGES = 200
_SAME_COST = 1e-9
_NOT_OURS = Text("is tagged, stuck, or not the proposer's to move")

Choice = tuple[int, ...]
"""A set of options, as their places in `Menu.entries` in rising order."""


class Option(Value):
    """One way to take an action."""

    changes: tuple[Change, ...] = Field(max_length=MAX_OPTION_CHANGES)
    cost: float = Field(ge=0, le=1e15)


class Action(Value):
    """An action on a menu. At most one of its options is taken."""

    name: str = Field(min_length=1, max_length=200)
    options: tuple[Option, ...] = Field(min_length=1)


class Entry(NamedTuple):
    """An option that would change something, and that its devices allow."""

    action: str
    option: int
    """Its place among its action's options."""
    changes: tuple[Change, ...]
    cost: float
    moves: int = 1
    """What it counts as against `max_moves`."""


class Sets(NamedTuple):
    """Sets of options that are built up one action at a time. Each array has a row for each set."""

    taken: np.ndarray
    """For each action so far, the entry that is taken, or -1."""
    cost: Floats
    moves: np.ndarray

    def at(self, rows: np.ndarray) -> "Sets":
        return Sets(self.taken[rows], self.cost[rows], self.moves[rows])

    def choices(self) -> list[Choice]:
        return [tuple(sorted(at for at in row if at >= 0)) for row in self.taken.tolist()]


NO_ACTION = Sets(np.zeros((1, 0), np.int32), np.zeros(1), np.zeros(1, int))


@dataclass(frozen=True)
class Menu:
    """The options that a search chooses from."""

    entries: tuple[Entry, ...]
    max_moves: int | None = None
    left_out: tuple[Violation, ...] = ()
    """Why the gate would refuse each option that is not among the entries."""

    @classmethod
    def of(cls, controls: Controls, actions: Sequence[Action], max_moves: int | None) -> "Menu":
        """Reads a user's menu, or raises an InputError that names the action to correct."""
        grid, entries, left_out = controls.grid, [], []
        _require_sound(grid, actions)
        for action in actions:
            for number, option in enumerate(action.options):
                changes = effective(grid, option.changes)
                if refusal := next(_refusals(controls, changes), None):
                    left_out.append(refusal)
                elif changes:
                    entries.append(Entry(action.name, number, changes, option.cost))
        return cls(tuple(entries), max_moves, tuple(left_out))

    @lazy
    def actions(self) -> dict[str, list[int]]:
        """The places of each action's entries."""
        places: dict[str, list[int]] = {}
        for at, entry in enumerate(self.entries):
            places.setdefault(entry.action, []).append(at)
        return places

    def changes(self, choice: Choice) -> tuple[Change, ...]:
        return tuple(change for at in choice for change in self.entries[at].changes)

    def cost(self, choice: Choice) -> float:
        return float(sum(self.entries[at].cost for at in choice))

    def allows(self, choice: Choice) -> bool:
        moves = sum(self.entries[at].moves for at in choice)
        return self.max_moves is None or moves <= self.max_moves

    def without(self, choice: Choice, action: str) -> Choice:
        return tuple(at for at in choice if self.entries[at].action != action)

    def with_entry(self, choice: Choice, at: int) -> Choice:
        """Returns the set with this entry, in place of any other of its action."""
        return tuple(sorted((*self.without(choice, self.entries[at].action), at)))

    def nearest_first(self, grid: Snapshot, places: Iterable[Ref]) -> list[int]:
        """Returns the entries' places, those with the fewest links to these elements first."""
        reached = grid.topology.connected(node for ref in places for node in grid.nodes_of(ref))
        order = {node: number for number, node in enumerate(reached)}

        def distance(at: int) -> int:
            nodes = (node for c in self.entries[at].changes for node in grid.nodes_of(c.ref))
            return min((order.get(node, len(order)) for node in nodes), default=len(order))

        return sorted(range(len(self.entries)), key=distance)

    def extend(self, sets: Sets, places: Sequence[int], below: float) -> tuple[Sets, np.ndarray]:
        """Adds one action's entries, or none of them, to each set that then costs less than
        `below`. It also returns the row that each new set came from."""
        costs = sets.cost[:, None] + [0, *(self.entries[at].cost for at in places)]
        moves = sets.moves[:, None] + [0, *(self.entries[at].moves for at in places)]
        most = np.inf if self.max_moves is None else self.max_moves
        rows, picks = np.nonzero((costs < below * (1 - _SAME_COST)) & (moves <= most))
        taken = np.column_stack([sets.taken[rows], np.array([-1, *places], np.int32)[picks]])
        return Sets(taken, costs[rows, picks], moves[rows, picks]), rows

    def sets_below(self, cost: float, most: int) -> list[Choice] | None:
        """Lists every set that costs less, the cheapest first, or None if there are too many."""
        sets = NO_ACTION
        for places in self.actions.values():
            if len((sets := self.extend(sets, places, cost)[0]).cost) > most:
                return None
        return sets.at(np.argsort(sets.cost, kind="stable")).choices()


def effective(grid: Snapshot, changes: Iterable[Change]) -> tuple[Change, ...]:
    """Returns the changes that set something other than it is."""
    return tuple(c for c in changes if grid.value(c.ref, c.field) != c.value)


def _refusals(controls: Controls, changes: tuple[Change, ...]) -> Iterator[Violation]:
    """Yields what the gate has against an option, whatever else is taken with it."""
    grid = controls.grid
    for change in changes:
        yield from check_operable(grid, change)
        if not controls.may_move(change.ref):
            yield Violation.at("devices", change.ref, _NOT_OURS)
    yield from within_range(Transition(grid, grid, changes, controls.safety))


def _require_sound(grid: Snapshot, actions: Sequence[Action]) -> None:
    if not actions:
        raise InputError("The menu has no actions. Leave `actions` out to use the grid's own.")
    if (count := sum(len(action.options) for action in actions)) > MAX_OPTIONS:
        raise InputError(
            "The menu has {count:,} options, and may have {most:,}.", count=count, most=MAX_OPTIONS
        )
    names: set[str] = set()
    setters: dict[tuple[Ref, str], str] = {}
    for action in actions:
        if action.name in names:
            raise InputError("Two actions are called {name!r}. Rename one.", name=action.name)
        names.add(action.name)
        try:
            cells = {cell: None for option in action.options for cell in _cells(grid, option)}
        except InputError as error:
            raise InputError("Action {name!r}: {why}", name=action.name, why=error) from None
        for ref, field in cells:
            if (other := setters.setdefault((ref, field), action.name)) != action.name:
                raise InputError(
                    "The actions {other!r} and {name!r} both set {field} of {ref}. Make them "
                    "options of one action.",
                    other=other,
                    name=action.name,
                    field=field,
                    ref=ref,
                )


def _cells(grid: Snapshot, option: Option) -> list[tuple[Ref, str]]:
    """Returns the cells that an option sets, or raises an InputError if one cannot be set."""
    cells: list[tuple[Ref, str]] = []
    for change in option.changes:
        grid.network.require(*(cell := (change.ref, change.field)))
        if change.field not in OPERABLE.get(change.element, ()):
            raise InputError("{message}.", message=next(check_operable(grid, change)))
        if cell in cells:
            raise InputError(
                "One option sets {field} of {ref} twice.", field=change.field, ref=change.ref
            )
        cells.append(cell)
    return cells
