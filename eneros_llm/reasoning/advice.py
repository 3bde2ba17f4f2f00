"""Lets a model choose among plans that an agent has already simulated and found safe."""

from collections.abc import Sequence
from typing import NamedTuple

from langchain_core.messages import HumanMessage, SystemMessage

from eneros_llm.domain import ModelError
from eneros_llm.i18n import Text
from eneros_llm.reasoning.grounding import ungrounded_figures
from eneros_llm.reasoning.models.reasoner import Reasoner

_RATIONALE_CHARACTERS = 200
_PROMPT = (
    "You advise a power grid's control room. Every plan below is safe. Choose the best one, and "
    "say why in one short sentence. Use only figures that are given."
)


class Advice(NamedTuple):
    choice: int
    rationale: str


async def advise(reasoner: Reasoner, goal: str, plans: Sequence[str]) -> Advice:
    """Has the model choose a plan, or raises a ModelError. It never starts a download."""
    numbers = list(range(1, len(plans) + 1))
    situation = "\n".join([goal, *(f"Plan {n}: {plan}" for n, plan in enumerate(plans, 1))])
    properties = {
        "plan": {"type": "integer", "enum": numbers},
        "rationale": {"type": "string", "minLength": 20, "maxLength": _RATIONALE_CHARACTERS},
    }
    function = {
        "name": "choose_plan",
        "description": "Choose a plan by its number, and give the reason.",
        "parameters": {"type": "object", "properties": properties, "required": [*properties]},
    }
    messages = [SystemMessage(_PROMPT), HumanMessage(situation)]
    chosen = await reasoner.choose(messages, function, download=False)
    if chosen.get("plan") not in numbers:
        raise ModelError("{model} chose none of the plans.", model=reasoner.name)
    choice = int(chosen["plan"]) - 1
    rationale = str(chosen.get("rationale", ""))[:_RATIONALE_CHARACTERS]
    if not rationale.strip() or ungrounded_figures(rationale, [situation]):
        rationale = Text(
            "{plan} (the model's own words failed the check on figures)", plan=plans[choice]
        )
    return Advice(choice, rationale)
