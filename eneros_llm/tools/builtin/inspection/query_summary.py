"""Words the answer to a query: what was understood, and then the figures."""

from eneros_llm.grid.query import Answer, describe_condition, field_name
from eneros_llm.grid.query.conditions import ELEMENT_FIELDS
from eneros_llm.grid.query.queries import Row
from eneros_llm.grid.query.wording import FLAGS, format_value, table_name
from eneros_llm.i18n import Text, as_sentence, capitalised, counted, joined, term
from eneros_llm.tools.builtin.inspection.query_notes import describe_notes
from eneros_llm.tools.reports import markdown_table

_LONGEST = 1100
_MOST_SHOWN, _FEWEST_SHOWN = 30, 3


def describe_answer(
    answer: Answer, count_now: int | None = None, opening: str = "", ending: str = ""
) -> Text:
    """Words an answer in about 1,100 characters, with as many rows as fit.

    On a scenario, `count_now` is the matches on the present grid, and the two texts frame it.
    """
    query, rows = answer.query, answer.rows
    notes = joined([joined(describe_notes(answer)), ending], "\n")
    understood, count = _describe_query(answer), _describe_count(answer, count_now)
    totals = (row[column] for row in rows for column in answer.columns if column != "count")
    if answer.unknown and (not rows or (query.is_summed and all(t is None for t in totals))):
        count, rows = term("answer", "not known"), []
    elif query.is_summed and not (len(answer.matches) and answer.columns):
        rows = []
    head = joined([opening, as_sentence(joined([understood, count], ": "))])
    if len(rows) <= 1:
        head = joined([opening]) if rows and _is_lookup(answer) else head
        said = joined([head, *(_describe_row(answer, row) for row in rows)])
        return joined([said, joined([_describe_rest(answer, len(rows)), notes])], "\n")
    shown = min(len(rows), _MOST_SHOWN)
    cells = [_cells(answer, row) for row in rows[:shown]]
    while True:
        table = markdown_table(_headings(answer), cells[:shown])
        whole = joined([head, table, joined([_describe_rest(answer, shown), notes])], "\n\n")
        if shown <= _FEWEST_SHOWN or max(len(whole), len(whole.zh)) <= _LONGEST:
            return whole
        shown -= 1


def _is_lookup(answer: Answer) -> bool:
    """Tells whether the query just names the grid, or one element, so that its row says all."""
    query = answer.query
    if query.is_summed or len(query.where) != (query.table != "grid"):
        return False
    named = (c.field == "element" and not c.is_negated and len(c.values) == 1 for c in query.where)
    return query.table != "feeder" and all(named)


def _describe_query(answer: Answer) -> Text:
    query, table = answer.query, answer.table
    conditions = joined((describe_condition(table, each) for each in query.where), ", ")
    said: list[str] = [table_name(table.kind)]
    if conditions:
        said = [term("query", "{rows} {conditions}", rows=said[0], conditions=conditions)]
    if query.group_by:
        said += [term("query", "by {field}", field=field_name(query.group_by, table.kind))]
    is_total = query.is_summed and not query.group_by
    if is_total and not query.is_ranking:
        return capitalised(joined(said, ", "))
    if query.order_by and (query.is_ranking or answer.count > 1):
        name = _column_name(answer, query.order_by)
        highest = term("query", "by {field} from the highest", field=name)
        lowest = term("query", "by {field} from the lowest", field=name)
        said += [highest if query.descending else lowest]
    if query.offset:
        said += [term("query", "from number {first}", first=query.offset + 1)]
    if is_total:
        said += [term("query", "the first {count} together", count=answer.rows[0]["count"])]
    return capitalised(joined(said, ", "))


def _describe_count(answer: Answer, count_now: int | None) -> str:
    query, matches, total = answer.query, len(answer.matches), len(answer.table)
    if not query.where:
        is_plain = answer.rows and total and (query.is_ranking or query.table == "grid")
        return "" if is_plain else term("answer", "{count} in all", count=total)
    said = term("answer", "{count} of {total}", count=matches, total=total)
    if count_now not in (None, matches):
        said = Text("{then} (now {now})", then=said, now=count_now)
    return said


def _describe_rest(answer: Answer, shown: int) -> str:
    """Says how many rows were left off, of those that were asked for."""
    query = answer.query
    if (query.is_summed and not query.group_by) or not shown:
        return ""
    asked = len(answer.rows) if query.is_ranking else answer.count - query.offset
    if (more := asked - shown) > 0:
        return counted(more, "{count} more row is left off.", "{count} more rows are left off.")
    if answer.tied:
        return counted(answer.tied, "{count} more ties with it.", "{count} more tie with the last.")
    return ""


def _describe_row(answer: Answer, row: Row) -> Text:
    """Words one row as a sentence."""
    figures, last = [], ""
    for column in answer.columns:
        name, field = _column_name(answer, column), _field_of(answer, column)
        cell = _cell(answer, row, column)
        if row[column] is None and not answer.query.is_summed:
            if column not in (*answer.query.fields, *answer.unknown):
                continue
            cell = term("list", "none") if column in ELEMENT_FIELDS else term("answer", "not known")
        is_word = column in FLAGS and row[column] is not None
        figures += [cell if is_word or name == last else joined([name, cell])]
        last = name if field == column else ""
    subject, key = _subject(answer, row), answer.query.group_by
    if subject and (key or answer.table.kind) == "feeder" and row[key or "element"]:
        subject = term("answer", "Feeder of {ref}", ref=subject)
    elif answer.table.kind == "grid":
        subject = capitalised(table_name("grid"))
    said = joined([subject, joined(figures, ", ")], ": ")
    return Text("{message}.", message=said if subject else capitalised(said))


def _headings(answer: Answer) -> list[str]:
    first = answer.query.group_by or ("feeder" if answer.table.kind == "feeder" else "element")
    state = term("query", "state")
    names = [
        field_name(first),
        *(state if c in FLAGS else _column_name(answer, c) for c in answer.columns),
    ]
    return [name if name.startswith("`") else capitalised(name) for name in names]


def _cells(answer: Answer, row: Row) -> list[str]:
    return [_subject(answer, row), *(_cell(answer, row, column) for column in answer.columns)]


def _subject(answer: Answer, row: Row) -> str:
    if (key := answer.query.group_by or "element") not in row:
        return ""
    if row[key] is None:
        return term("list", "none")
    return format_value(answer.table.grid, key, row[key])


def _cell(answer: Answer, row: Row, column: str) -> str:
    """Writes a value, with the element at which it lies and, on a scenario, its present value."""
    grid, field = answer.table.grid, _field_of(answer, column)
    said, now = (
        "-" if value is None else format_value(grid, field, value)
        for value in (row[column], row.get(f"now_{column}"))
    )
    is_same = now == said
    if place := row.get(f"{column}_at"):
        said = term("answer", "{figure} at {ref}", figure=said, ref=grid.label(place))
    if now == "-":
        return said
    if is_same:
        return Text("{then} (as now)", then=said)
    return Text("{then} (now {now})", then=said, now=now)


def _field_of(answer: Answer, column: str) -> str:
    """Returns the field in whose unit a column is. A count, or a sum of flags, has none."""
    for each in answer.query.aggregate:
        if each.column == column:
            return "count" if each.how == "count" or each.field in FLAGS else each.field
    return column


def _column_name(answer: Answer, column: str) -> str:
    kind = answer.table.kind
    if column == "count" or not (own := [a for a in answer.query.aggregate if a.column == column]):
        return field_name(column, kind)
    name = field_name(own[0].field, kind)
    return {
        "sum": term("query", "total {field}", field=name),
        "mean": term("query", "mean {field}", field=name),
        "min": term("query", "lowest {field}", field=name),
        "max": term("query", "highest {field}", field=name),
        "count": term("query", "number with a known {field}", field=name),
    }[own[0].how]
