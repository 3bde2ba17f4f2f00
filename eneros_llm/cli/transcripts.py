"""A run's transcript as a file, for `--transcript`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from eneros_llm.domain import Run

TranscriptFile = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="Also write what models read and wrote, as a .json file."),
]


def write_transcript(path: Path | None, run: "Run") -> None:
    from pydantic_core import to_json

    from eneros_llm.grid.io.files import atomic_write

    if path:
        with atomic_write(path) as draft:
            draft.write_bytes(to_json(run.transcript, indent=2, inf_nan_mode="null"))
