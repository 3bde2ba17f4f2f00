"""The commands that list and call tools."""

from typing import Annotated, Any

import typer

from eneros_llm.cli.commands import Call, Result, command, read_pairs
from eneros_llm.cli.tables import CsvFile, require_writable, write_result
from eneros_llm.i18n import listed

_MOST_ROWS = 20


@command
def tools(call: Call) -> Result:
    """List the tools."""
    from eneros_llm.site import site_tools

    found: list[dict[str, Any]] = [
        {
            "name": each.name,
            "kind": "planner" if each.is_planner else "query",
            "description": each.description,
            "arguments": each.arguments.model_json_schema(),
        }
        for each in site_tools(call.choice())
    ]
    call.screen.table(
        ["Tool", "Kind", "Arguments", "What it does"],
        [
            (
                t["name"],
                t["kind"],
                " ".join(t["arguments"]["properties"]),
                t["description"].split("\n")[0],
            )
            for t in found
        ],
    )
    return Result(found)


@command
def tool(
    call: Call,
    name: Annotated[str, typer.Argument(help="`eneros tools` lists them and their arguments.")],
    arguments: Annotated[list[str] | None, typer.Argument(metavar="KEY=VALUE")] = None,
    csv: CsvFile = None,
) -> Result:
    """Call a tool. Nothing changes: a planner's proposal is only shown."""
    given = read_pairs(arguments)
    require_writable(csv)
    with call.open() as site, call.screen.working(f"Calling {name}"):
        result = site.call(
            name, **_with_lists(given, site.tools[name].arguments.model_json_schema())
        )
        write_result(csv, result, site.snapshot())
    fields = result.model_dump(mode="json", exclude={"summary_zh", "scaled_changes"})
    if summary := fields.pop("summary", None):
        call.screen.say(f"{summary}\n", "bold")
    if proposal := getattr(result, "proposal", None):
        from eneros_llm.domain import with_powers

        scaled = getattr(result, "scaled_changes", ())
        fields["proposal"] = [str(change) for change in with_powers(proposal.changes, scaled)]
    call.screen.table(["Field", "Value"], [(key, _shown(value)) for key, value in fields.items()])
    return Result(result)


def _with_lists(given: dict[str, Any], schema: dict[str, Any]) -> dict[str, Any]:
    """Where only a list will do, `a,b,c` is one, and so is a single value."""

    def takes_only_a_list(key: str) -> bool:
        field = schema["properties"].get(key, {})
        return {each.get("type") for each in field.get("anyOf", [field])} - {"null"} == {"array"}

    def as_list(value: Any) -> Any:
        if isinstance(value, str):
            return [item.strip() for item in value.strip("[]").split(",")]
        return [value] if isinstance(value, int | float) else value

    return {key: as_list(v) if takes_only_a_list(key) else v for key, v in given.items()}


def _shown(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.6g}"
    if isinstance(value, dict):
        return value.get("message") or "; ".join(f"{k} {_shown(v)}" for k, v in value.items())
    if isinstance(value, list) and any(isinstance(item, dict) for item in value):
        more = [f"and {len(value) - _MOST_ROWS} more; see --json"] * (len(value) > _MOST_ROWS)
        return "\n".join([*map(_shown, value[:_MOST_ROWS]), *more])
    if isinstance(value, list):
        return listed(map(_shown, value), _MOST_ROWS) or "none"
    return "-" if value is None else str(value)
