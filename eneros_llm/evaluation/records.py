"""The record of one team's case, and the folder that keeps finished ones for a later run."""

from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, Field, ValidationError

from eneros_llm.domain import Case, Sentence
from eneros_llm.domain.bilingual import Bilingual
from eneros_llm.evaluation.files_read import are_unchanged
from eneros_llm.grid.io.files import atomic_write

CaseStatus = Literal["scored", "failed", "outage", "skipped"]


class ModelUsage(BaseModel):
    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0


class Record(Bilingual):
    """How one case went for one team."""

    status: CaseStatus
    why: Sentence = ""
    instruction: str = ""
    optimum: float | None = None
    figures: dict[str, float | None] = Field(default_factory=dict)
    """The score, and what else the scorer gave."""
    rejected: int | None = None
    approvals: int | None = None
    usage: dict[str, ModelUsage] = Field(default_factory=dict)
    """By the model's name, so that the cost can be worked out at any prices."""
    lost_usage: list[dict[str, ModelUsage]] = Field(default_factory=list)
    """The usage of each earlier attempt that was not finished, which a cap still counts."""
    files: dict[str, str] = Field(default_factory=dict)
    """A digest of each of the user's files that it read."""
    gave_up: bool = True
    """Whether the team raised, or one of its runs or steps failed. Only then is an outage one."""
    seconds: float = 0
    answer: str = ""
    transcript: list[dict[str, Any]] = Field(default_factory=list)
    audit: list[str] = Field(default_factory=list)
    learnt: list[Case] = Field(default_factory=list)
    """What the team added to the site's memory."""

    @property
    def is_final(self) -> bool:
        """False if the team has not had its chance, so that a later run tries the case again."""
        return self.status in ("scored", "failed")


class RecordFolder:
    """Keeps each record in a file, whose name stands for all that the result depends on."""

    def __init__(self, folder: Path | None) -> None:
        self._folder = folder and folder / "cases"

    def path(self, key: str) -> Path | None:
        return self._folder and self._folder / f"{key}.json"

    def read(self, key: str) -> Record | None:
        """Returns the record that is kept, unless one of its files has been edited since."""
        if not ((path := self.path(key)) and path.is_file()):
            return None
        try:
            record = Record.model_validate_json(path.read_bytes())
        except ValidationError:  # it is damaged, and the case is run again
            return None
        return record if are_unchanged(record.files) else None

    def keep(self, key: str, record: Record) -> None:
        if path := self.path(key):
            with atomic_write(path) as draft:
                draft.write_text(record.model_dump_json(indent=1), "utf-8")
