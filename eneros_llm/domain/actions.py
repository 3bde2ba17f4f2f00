"""What can be asked of the grid, and who asks."""

import math
from collections.abc import Iterable, Mapping
from typing import Any, Literal

from pydantic import BaseModel, StrictBool, ValidationInfo, field_validator, model_validator

from eneros_llm.domain.bilingual import ENGLISH_ONLY, Bilingual, Sentence
from eneros_llm.domain.elements import Ref, Value
from eneros_llm.domain.errors import InputError, validated
from eneros_llm.domain.safeguards import Earth, Release, Tag, held_by, left_out_if_empty
from eneros_llm.i18n import Text, by_english, term

MAX_CHANGES = 10_000
MAX_STEPS = 500
SWITCHING_FIELDS = ("closed", "in_service")
FIELD_NAMES = by_english(
    term("field", "p_mw"),
    term("field", "q_mvar"),
    term("field", "vm_pu"),
    term("field", "tap_pos"),
    term("field", "step"),
    term("field", "scaling"),
)
"""The setpoints' columns, each with its Chinese name."""
FIELD_UNITS = {"p_mw": "MW", "q_mvar": "Mvar", "vm_pu": "pu"}


def _is_plain_setpoint(field: str | None, value: Any) -> bool:
    return type(value) is float and abs(value) <= 1e300 and field not in SWITCHING_FIELDS


def checked_value(field: str | None, value: Any, *, is_flag: bool = False) -> Any:
    """Returns the value for a cell, or raises a ValueError that says what the field takes."""
    if not is_flag and _is_plain_setpoint(field, value):
        return value
    value = value.item() if hasattr(value, "item") else value  # a NumPy scalar
    said = {"field": field, "value": value}
    if is_flag or field in SWITCHING_FIELDS:
        if value not in (True, False):
            raise ValueError(Text("{field} is true or false, not {value!r:.40}", **said))
        return bool(value)
    if isinstance(value, bool) or not isinstance(value, int | float):
        raise ValueError(Text("{field} takes a number, not {value!r:.40}", **said))
    if abs(value) > 1e300 or math.isnan(value):
        raise ValueError(Text("{field} takes a finite number, not {value!r:.40}", **said))
    return float(value) if abs(value) > 2**53 else value


class Change(Value):
    """One cell of one pandapower table, and its new value."""

    element: str
    index: int
    field: str
    value: bool | int | float

    @model_validator(mode="before")
    @classmethod
    def _element_may_be_an_id(cls, given: Any) -> Any:
        """Reads `"element": "gen:0"`, as every other argument names an element in that way."""
        if type(given) is dict and ":" not in str(given.get("element")):
            return given
        if isinstance(given, BaseModel) and not isinstance(given, Change):  # a structured output
            given = dict(given)
        if not (isinstance(given, Mapping) and ":" in str(given.get("element"))):
            return given
        ref = Ref.parse(given["element"])
        if str(given.get("index", ref.index)) != str(ref.index):
            said = {"ref": ref, "index": given["index"]}
            raise ValueError(Text("names both {ref} and the index {index!r:.20}", **said))
        return {**given, "element": ref.element, "index": ref.index}

    @field_validator("index", mode="before")
    @classmethod
    def _not_a_flag(cls, index: Any) -> Any:
        if isinstance(index, bool):
            raise ValueError(Text("must be an element's id, not {given}", given=index))
        return index

    @field_validator("value", mode="before")
    @classmethod
    def _fits_the_field(cls, value: Any, info: ValidationInfo) -> Any:
        return checked_value(info.data.get("field"), value)

    @classmethod
    def of(cls, ref: Ref, field: str, value: float) -> "Change":
        return cls(element=ref.element, index=ref.index, field=field, value=value)

    @property
    def ref(self) -> Ref:
        return tuple.__new__(Ref, (self.element, self.index))  # twice as fast as Ref()

    @property
    def is_switching(self) -> bool:
        return self.field in SWITCHING_FIELDS

    def __str__(self) -> str:
        ref, field, on = self.ref, self.field, self.value
        if field == "closed":
            return Text("close {ref}", ref=ref) if on else Text("open {ref}", ref=ref)
        if field == "in_service":
            return Text("switch in {ref}", ref=ref) if on else Text("switch out {ref}", ref=ref)
        name = FIELD_NAMES.get(field, field)
        said = Text("set {ref} {field} to {value:g}", ref=ref, field=name, value=self.value)
        return with_chinese_unit(said, field)


def with_chinese_unit(text: Text, field: str) -> Text:
    """Adds the field's unit to the Chinese alone, since in English the column's name gives it."""
    return Text.pair(text, f"{text.zh} {FIELD_UNITS.get(field, '')}".rstrip())


Changes = Iterable[Change | Mapping[str, Any]]
Step = tuple[Change, ...]


class Proposal(Bilingual):
    """Changes in the order in which to make them, then earths to apply and tags to hang."""

    changes: tuple[Change, ...] = ()
    earths: tuple[Earth, ...] = left_out_if_empty(())
    tags: tuple[Tag, ...] = ()
    allow_outage: StrictBool = False
    allow_tradeoff: StrictBool = False
    """Whether it may break or deepen a limit to end a greater harm, if a supervisor approves."""
    reason: Sentence = ""
    chosen_by: Literal["rule", "model"] = "rule"
    """Who picked this among an agent's own simulated plans."""
    from_model: StrictBool = left_out_if_empty(False)
    """Whether a language model had a hand in it. Then it is a model's, whoever passes it on."""
    reported_fault: Ref | None = None
    """A fault that someone says has happened. It befalls the plant only if an operator confirms."""
    repairs: tuple[Ref, ...] = left_out_if_empty(())
    """What someone says is repaired. It is recorded under the name of the person who confirms."""
    lifted_tags: tuple[Release, ...] = left_out_if_empty(())
    """The tags that the person who confirms lifts."""
    removed_earths: tuple[Release, ...] = left_out_if_empty(())
    """The earths that the person who confirms removes."""
    workflow: str | None = left_out_if_empty(None)
    """In chat, the workflow that starts once an operator confirms."""
    unnamed: tuple[tuple[Ref, str], ...] = left_out_if_empty(())
    """Each element that the operator did not name, with the tool by which a model found it."""

    @property
    def safeguards(self) -> tuple[Earth | Tag, ...]:
        return (*self.earths, *self.tags)

    @property
    def cleared(self) -> tuple[Ref, ...]:
        """The elements that it clears of a fault, a tag or an earth."""
        released = (*self.lifted_tags, *self.removed_earths)
        return (*self.repairs, *(each.element for each in released))

    @property
    def kinds(self) -> set[str]:
        """The kinds of thing that it asks for. The gate takes only one in a proposal."""
        asked = {
            "operation": self.changes or self.safeguards,
            "fault": self.reported_fault,
            "clearance": self.cleared,
            "workflow": self.workflow,
        }
        return {kind for kind, given in asked.items() if given}

    @property
    def needs_reading(self) -> bool:
        """Whether a person must see it to approve it, so that a yes in advance does not count."""
        return bool(self.cleared or self.unnamed)

    @classmethod
    def of(cls, changes: "Changes | Proposal", **details: Any) -> "Proposal":
        """Builds a proposal from changes as users write them."""
        if isinstance(changes, Proposal):
            given_too = {key: value for key, value in details.items() if value}
            return validated(cls, {**dict(changes), **given_too}, Text("Proposal"), ENGLISH_ONLY)
        if isinstance(changes, str | Mapping | Change) or not isinstance(changes, Iterable):
            raise InputError(
                "Give the changes as a list, such as {example}.",
                example='[{"element": "gen", "index": 1, "field": "p_mw", "value": 90}]',
            )
        given = list(changes)
        if len(given) > MAX_CHANGES:
            raise InputError("A proposal holds at most {n:,} changes. Split it.", n=MAX_CHANGES)
        parsed = [
            validated(Change, change, Text("Change {n}", n=n)) for n, change in enumerate(given, 1)
        ]
        return validated(cls, {"changes": parsed, **details}, Text("Proposal"), ENGLISH_ONLY)

    def actions(self) -> list[str]:
        """All that it asks for, in words. Empty if it asks for nothing."""
        earths = (held_by(Text("earth {ref}", ref=e.element), e.crew) for e in self.earths)
        tags = (held_by(Text("tag {ref}", ref=t.element), t.crew) for t in self.tags)
        fault = self.reported_fault
        report = [Text("record a fault on {ref}", ref=fault)] if fault else []
        report += [Text("record the repair of {ref}", ref=ref) for ref in self.repairs]
        for each in self.lifted_tags:
            report += [held_by(Text("lift the tags on {ref}", ref=each.element), each.crew)]
        for each in self.removed_earths:
            report += [held_by(Text("remove the earth from {ref}", ref=each.element), each.crew)]
        report += [Text("start the workflow {name}", name=self.workflow)] if self.workflow else []
        return [*map(str, self.changes), *earths, *tags, *report]

    def describe_unnamed(self) -> list[Text]:
        return [
            Text("the operator did not name {ref}: the tool {tool} found it", ref=ref, tool=tool)
            for ref, tool in self.unnamed
        ]

    def steps(self) -> list[Step]:
        """Splits it into steps: each switching alone, and neighbouring setpoints together."""
        steps: list[list[Change]] = []
        cells: set[tuple[Ref, str]] = set()
        for change in self.changes:
            cell = (change.ref, change.field)
            if not steps or change.is_switching or steps[-1][0].is_switching or cell in cells:
                steps.append([])
                cells.clear()
            steps[-1].append(change)
            cells.add(cell)
        if len(steps) > MAX_STEPS:
            raise InputError("A proposal holds at most {n} steps. Split it.", n=MAX_STEPS)
        return [tuple(step) for step in steps]


def flatten_steps(steps: Iterable[Step]) -> tuple[Change, ...]:
    """Flattens steps into changes, which `Proposal.steps` splits into the same steps again."""
    changes: list[Change] = []
    last: Step = ()
    for step in steps:
        if last and not (last[0].is_switching or step[0].is_switching):
            # Only a cell that is set a second time begins a new step of setpoints.
            cells = {(change.ref, change.field) for change in last}
            again = next((c for c in step if (c.ref, c.field) in cells), last[0])
            step = (again, *(change for change in step if change is not again))
        changes += (last := step)
    return tuple(changes)
