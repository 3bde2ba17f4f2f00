"""`eneros mcp` in a process of its own, with the SDK's client on its standard streams."""

import json
import os
import re
import sys

import jsonschema
from mcp import ClientSession, StdioServerParameters, stdio_client

from eneros_llm import Run, Site

from grids import change, closing, opening, operations
from inputs.samples import ring_file

NOISY = '''
import json
import os
import re
from pydantic import BaseModel
from eneros_llm import ToolContext, tool

def chatter():
    print("chatter")
    os.write(1, b"chatter\\n")

class Done(BaseModel):
    summary: str = "done"

@tool
def noisy(ctx: ToolContext) -> Done:
    """Print, as a solver's library might."""
    chatter()
    return Done()

chatter()
'''


async def test_an_assistant_studies_and_proposes_and_cannot_approve(tmp_path):
    """One conversation, as each start of the process takes seconds."""
    (tmp_path / "ring.json").write_bytes(ring_file(".json"))
    (tmp_path / "noisy.py").write_text(NOISY)
    (tmp_path / "data").mkdir()
    (tmp_path / "data/link.csv").symlink_to(tmp_path / "ring.json")
    (config := tmp_path / "eneros.toml").write_text('[site]\ngrid="ring.json"\ntools=["noisy.py"]')
    words = ["-m", "eneros_llm", "mcp", "--yes"]
    server = StdioServerParameters(command=sys.executable, args=words, cwd=tmp_path, env=os.environ)
    not_protocol = []

    async def hear(message):
        not_protocol.extend([message] * isinstance(message, Exception))

    with Site.open(config) as site, (tmp_path / "log").open("w") as log:
        async with (
            stdio_client(server, log) as streams,
            ClientSession(*streams, read_timeout_seconds=120, message_handler=hear) as session,
        ):
            await session.initialize()
            await lists_every_tool(session, site)
            await studies_and_is_refused(session, site)
            await proposes_and_waits(session, site)
    assert not_protocol == []
    assert (tmp_path / "log").read_text().count("chatter") == 4


async def refusal(session, name, **arguments):
    result = await session.call_tool(name, arguments)
    assert result.is_error
    return result.content[-1].text


async def lists_every_tool(session, site):
    listed = {tool.name: tool.input_schema for tool in (await session.list_tools()).tools}
    assert listed.pop("propose")["properties"].keys() == {"changes"}
    assert listed.pop("get_run")["properties"].keys() == {"id"}
    assert listed.pop("get_rest")["properties"].keys() == {"id", "path", "offset"}
    assert listed == {tool.name: tool.arguments.model_json_schema() for tool in site.tools}


async def studies_and_is_refused(session, site):
    flow = (await session.call_tool("load_flow")).structured_content
    assert flow == site.call("load_flow").model_dump(mode="json")
    plan = await session.call_tool("operate", {"elements": ["switch:12"], "action": "open"})
    assert re.findall(r"\w+_zh", plan.content[0].text) == ["summary_zh"]
    schema = site.tools["operate"].result.model_json_schema(mode="serialization")
    jsonschema.validate(plan.structured_content, schema)
    assert not (await session.call_tool("noisy")).is_error
    assert "closed loop" in await refusal(session, "propose", changes=[closing(13)])
    assert "outage" in await refusal(session, "propose", changes=[opening(4)])
    infeed = [change("ext_grid:0", "vm_pu", 1.01)]
    assert "mcp has operator" in await refusal(session, "propose", changes=infeed)
    assert "switch:99" in await refusal(session, "propose", changes=[opening(99)])
    assert "1,048,576" in await refusal(session, "find_elements", element="x" * 2**20)
    for file in ("../ring.json", "link.csv"):
        assert "outside the site's data" in await refusal(session, "forecast_load", history=file)
    assert site.snapshot().revision == 0


async def proposes_and_waits(session, site):
    safe = [opening(12)]
    assert "approve" in await refusal(session, "propose", changes=safe, approve=True)
    run = (await session.call_tool("propose", {"changes": safe})).structured_content
    assert "_zh" not in json.dumps(run)
    assert Run(**run).reasons == run["reasons"]
    assert "No tool" in await refusal(session, "approve", id=run["pending"]["id"])
    assert (run["status"], site.snapshot().revision) == ("awaiting_approval", 0)
    assert operations(site.approve(run["pending"]["id"])) == ["open switch:12"]
    result = await session.call_tool("get_run", {"id": run["id"]})
    assert result.structured_content["status"] == "completed"
    assert [entry.actor for entry in site.audit() if entry.kind == "executed"] == ["mcp"]
