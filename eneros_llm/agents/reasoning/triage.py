"""The agent that makes a conversation's first move."""

from collections.abc import Collection

from eneros_llm.agents.context import AgentContext
from eneros_llm.agents.outcome import Outcome
from eneros_llm.agents.reasoning.agent import ReasoningAgent
from eneros_llm.reasoning import AgentTurn


class Triage(ReasoningAgent):
    """Is offered everyone's tools, and owns none, so its first call goes to that tool's owner."""

    is_built_in = True

    async def _converse(self, ctx: AgentContext, turn: AgentTurn) -> Outcome:
        if question := turn.request.question():
            turn.ask(question)
            return Outcome()
        return await super()._converse(ctx, turn)

    def _remembers_for(self, turn: AgentTurn) -> Collection[str]:
        return [name for name, each in (turn.colleagues or {}).items() if each.is_built_in]
