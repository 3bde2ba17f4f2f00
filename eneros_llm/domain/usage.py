"""What a run has asked of language models."""

from pydantic import Field

from eneros_llm.domain.elements import Value


class AgentUsage(Value):
    """The calls that models have answered, and their tokens. Unreported tokens are estimated."""

    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0

    def plus(self, other: "AgentUsage") -> "AgentUsage":
        keys = AgentUsage.model_fields
        return AgentUsage(**{key: getattr(self, key) + getattr(other, key) for key in keys})


class Usage(AgentUsage):
    """A run's use of models, in all and by agent."""

    by_agent: dict[str, AgentUsage] = Field(default_factory=dict)

    def with_more(self, agent: str, used: AgentUsage) -> "Usage":
        own = self.by_agent.get(agent, AgentUsage()).plus(used)
        return Usage(**dict(self.plus(used)), by_agent=self.by_agent | {agent: own})
