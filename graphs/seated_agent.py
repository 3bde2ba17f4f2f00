"""A plain `create_agent` sits at a seat, so that what it proposes goes through the gate.

python graphs/seated_agent.py
"""

from pathlib import Path
from typing import Any

from langchain.agents import create_agent
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from eneros_llm import Site

PROMPT = """You dispatch the generators of a power grid. Make each change with propose. A change to
a generator's output has the element "gen", its index, the field "p_mw" and a value in MW."""


def dispatcher(site: Site, **options: Any) -> Any:
    seat = site.seat("dispatcher", authority="operator", jurisdiction=["gen:0", "gen:1"])
    tools = seat.tools("element_state", "load_flow")
    return create_agent(site.chat_model(), tools, system_prompt=PROMPT, **options)


site = Site.open(Path(__file__).with_name("teams.toml"), grid="case9")
graph = dispatcher(site)

if __name__ == "__main__":
    agent = dispatcher(site, checkpointer=InMemorySaver())
    thread = {"configurable": {"thread_id": "1"}}
    state = agent.invoke({"messages": [("user", "Set generator 0 to 150 MW.")]}, thread)
    while asked := state.get("__interrupt__"):
        card = asked[0].value
        is_approved = input(f"{card['verdict']['steps']}\nApprove? [y/N] ") == "y"
        state = agent.invoke(Command(resume={"permit": card["id"], "approve": is_approved}), thread)
    print(state["messages"][-1].text)
