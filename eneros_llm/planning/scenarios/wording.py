"""Says in words what a scenario supposes."""

from collections.abc import Iterator, Sequence

from eneros_llm.domain import Change, Ref, ScaledChange
from eneros_llm.grid import Snapshot, outage_change, scaling_of
from eneros_llm.grid.model.scaling import POWERS
from eneros_llm.grid.query import Condition, table_of
from eneros_llm.grid.query.conditions import wanted_values
from eneros_llm.i18n import Text, counted, joined, listed, render, term
from eneros_llm.planning.scenarios.cells import with_scaling_lifted
from eneros_llm.planning.scenarios.scenario import Addition, Group, Scaling, Scenario

_MOST_NAMED = 4
_GROUPS = {
    "load": term("group", "load"),
    "sgen": term("group", "static generation"),
    "gen": term("group", "synchronous generation"),
    "unit": term("group", "generation"),
    "storage": term("group", "storage"),
}


def describe_scenario(grid: Snapshot, scenario: Scenario) -> Text:
    """Returns a clause that can follow "if": "line:26 is out and all load rises by 5 %"."""
    clauses = [
        *_describe_outages(grid, scenario.outages),
        *_describe_changes(grid, scenario.changes),
        *(_describe_scaling(grid, scaling) for scaling in scenario.scale),
        *filter(None, [listed((_describe_addition(grid, a) for a in scenario.add), _MOST_NAMED)]),
    ]
    if scenario.restore:
        clauses += [Text("supply is restored by switching")]
    *others, last = clauses or [Text("nothing changes")]
    return term("clauses", "{a} and {b}", a=joined(others, ", "), b=last) if others else last


def describe_group(grid: Snapshot, group: Group) -> Text:
    """Names a group with its conditions, as in "the load on the feeder of switch:270"."""
    what = _GROUPS[group.table]
    if not group.where:
        return term("group", "all {what}", what=what)
    conditions = listed((_describe_condition(grid, group, each) for each in group.where), 20)
    return term("group", "the {what} {conditions}", what=what, conditions=conditions)


def _describe_condition(grid: Snapshot, group: Group, condition: Condition) -> Text:
    wanted = wanted_values(table_of(grid, group.table), condition)
    values = listed((_describe_value(grid, value) for value in wanted), _MOST_NAMED)
    field, op = condition.field, condition.op
    phrase = {
        "feeder": term("group", "on the feeder of {values}", values=values),
        "substation": term("group", "under the substation of {values}", values=values),
        "fed_by": term("group", "fed by {values}", values=values),
        "bus": term("group", "at {values}", values=values),
        "element": term("group", "of {values}", values=values),
        "type": term("group", "of type {values}", values=values),
    }.get(field)
    if not phrase or op == "contains":
        return term("group", "with `{field} {op}` {values}", field=field, op=op, values=values)
    return term("group", "not {phrase}", phrase=phrase) if condition.is_negated else phrase


def _describe_value(grid: Snapshot, value: object) -> str:
    if isinstance(value, Ref):
        return grid.label(value)
    return f"{value:g}" if isinstance(value, float) else f"`{value!s:.60}`"


def _describe_outages(grid: Snapshot, outages: Sequence[Ref]) -> Iterator[Text]:
    lost, opened = list[str](), list[str]()
    for ref in dict.fromkeys(outages):
        label, change = grid.label(ref), outage_change(grid, ref)
        if not change.is_switching:
            label = Text("one circuit of {ref}", ref=label)
        elif not grid.value(ref, change.field):
            label = Text("{ref} (already so)", ref=label)
        (opened if ref.element == "switch" else lost).append(label)
    if lost:
        yield counted(len(lost), "{refs} is out", "{refs} are out", refs=listed(lost, _MOST_NAMED))
    if opened:
        refs = listed(opened, _MOST_NAMED)
        yield counted(len(opened), "{refs} is open", "{refs} are open", refs=refs)


def _describe_changes(grid: Snapshot, changes: Sequence[Change]) -> Iterator[Text]:
    """Words the changes by the powers that would flow, and a tap with its present position."""
    scalings = {c.ref: c.value for c in with_scaling_lifted(grid, changes) if c.field == "scaling"}
    powered = {change.ref for change in changes if change.field in POWERS}
    said = []
    for change in changes:
        ref, text = change.ref, str(change)
        if change.field == "scaling" and ref in powered:
            continue
        if change.field in POWERS:
            power = round(change.value * scalings.get(ref, scaling_of(grid, ref)), 9) + 0.0
            text = ScaledChange(**dict(change), power=power).describe_power()
        elif not change.is_switching and (now := grid.value(ref, change.field)) is not None:
            text = Text("{change} (now {now:g})", change=text, now=now)
        said += [labelled(grid, ref, text)]
    if said:
        yield Text("we {changes}", changes=listed(said, _MOST_NAMED))


def labelled(grid: Snapshot, element: Ref, text: str) -> Text:
    """Puts an element's name beside its id, where a text first names it."""
    label = grid.label(element)
    english = text.replace(str(element), label, 1)
    return Text.pair(english, render(text, "zh").replace(element.zh, render(label, "zh"), 1))


def _describe_scaling(grid: Snapshot, scaling: Scaling) -> Text:
    group = describe_group(grid, scaling)
    if (share := scaling.share_of_installed) is not None:
        return Text("{group} is at {percent:g} % of its size", group=group, percent=100 * share)
    if scaling.total_mw is not None or scaling.factor == 0:
        return Text("{group} is at {mw:g} MW in all", group=group, mw=scaling.total_mw or 0)
    more = scaling.add_mw or 0 if scaling.factor is None else round(100 * (scaling.factor - 1), 9)
    amount = f"{abs(more):g} {'MW' if scaling.factor is None else '%'}"
    if more < 0:
        return Text("{group} falls by {amount}", group=group, amount=amount)
    return Text("{group} rises by {amount}", group=group, amount=amount)


def _describe_addition(grid: Snapshot, addition: Addition) -> Text:
    power = f"{addition.p_mw:g} MW" + (f" + {addition.q_mvar:g} Mvar" if addition.q_mvar else "")
    said = {"power": power.replace("+ -", "- "), "bus": grid.label(addition.at)}
    if addition.table == "load":
        return Text("a new load takes {power} at {bus}", **said)
    return Text("a new generator gives {power} at {bus}", **said)
