"""What long-term memory holds."""

from pydantic import Field

from eneros_llm.domain.elements import Value

MAX_CASE_CHARACTERS = 50_000


class Case(Value):
    id: int = 0
    summary: str = Field(pattern=r"\S", max_length=MAX_CASE_CHARACTERS)
    kind: str = "case"
    agent: str | None = None
    """Whose memory it is. None is everyone's."""
    metadata: dict[str, str | bool | int | float] = Field(default_factory=dict, max_length=32)
    source: str | None = None
    """The run or file that it came from. A source has one case."""


class Hit(Case):
    score: float
    """Cosine similarity to the query; 1 is the same meaning."""
