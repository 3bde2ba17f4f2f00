"""Text to vectors, by sentence-transformers. A model is loaded once per process, on first use."""

import hashlib
import math
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from eneros_llm.concurrency import no_heartbeat
from eneros_llm.domain import InputError
from eneros_llm.memory.hub import load_or_download
from eneros_llm.memory.passages import split_text

Vectors = NDArray[np.float32]
Task = Literal["query", "document"]

_LONG_JOB = 100
_PROMPT_NAMES = {"query": ("query",), "document": ("document", "passage", "corpus")}


@dataclass(frozen=True)
class Role:
    """Says whether texts are embedded as queries or as documents, and after which prompt."""

    task: Task
    prompt: str


class Embedder:
    def __init__(self, name: str) -> None:
        self.name = name
        self._model: Any = None
        self._lock = threading.Lock()
        self._fixed: dict[tuple[tuple[str, ...], Role | None], Vectors] = {}

    def role(self, task: Task, prompt: str | None = None) -> Role:
        """Returns the role for a task, with the given prompt or else the model's own."""
        if prompt is None:
            # The library gives every model an empty "document" prompt, which `encode_document`
            # then prefers to a "passage" or "corpus" prompt that the model does declare.
            with self._loaded() as model:
                prompt = next(filter(None, map(model.prompts.get, _PROMPT_NAMES[task])), "")
        return Role(task, prompt)

    def split(self, text: str, role: Role) -> list[str]:
        """Returns the text in passages that the model reads whole, with the role's prompt."""
        with self._loaded() as model:

            def size(passage: str) -> int:
                return len(model.tokenizer.encode(role.prompt + passage, verbose=False))

            most = model.max_seq_length
            if not most or most == math.inf:  # a model of static vectors reads any length
                return [text] if text.strip() else []
            if size("") > most // 2:
                raise InputError(
                    "The prompt {prompt!r:.40} takes over half of the {most} tokens that the "
                    "embedder reads. Set a shorter one under [memory].",
                    prompt=role.prompt,
                    most=most,
                )
            return split_text(text, size, most)

    def embed(self, texts: Sequence[str], role: Role | None = None) -> Vectors:
        """Returns one unit vector for each text. Texts with no role are compared as equals."""
        with self._loaded() as model:
            encode = model.encode
            if role:
                encode = model.encode_query if role.task == "query" else model.encode_document
            vectors = encode(
                list(texts),
                prompt=role.prompt if role else None,
                normalize_embeddings=True,
                show_progress_bar=len(texts) > _LONG_JOB and sys.stderr.isatty(),
            )
        return np.asarray(vectors, dtype=np.float32)

    def embed_fixed(self, texts: tuple[str, ...], role: Role | None = None) -> Vectors:
        """Embeds the product's own texts, and keeps their vectors on disk beside the model."""
        from huggingface_hub import cached_assets_path

        if (asked := (texts, role)) not in self._fixed:
            stamp = Path(self.name).stat().st_mtime if Path(self.name).is_dir() else None
            key = hashlib.sha256(repr((self.name, stamp, asked)).encode()).hexdigest()[:24]
            try:
                self._fixed[asked] = np.load(cached_assets_path("eneros_llm") / f"{key}.npy")
            except (OSError, ValueError, EOFError):
                self._fixed[asked] = self.embed(texts, role)
                with suppress(OSError):  # a read-only cache only costs time
                    np.save(cached_assets_path("eneros_llm") / f"{key}.npy", self._fixed[asked])
        return self._fixed[asked]

    @contextmanager
    def _loaded(self) -> Iterator[Any]:
        """Yields the model, which this caller alone holds. The first call may download it."""
        with no_heartbeat(), self._lock:
            if self._model is None:
                self._model = load_or_download(self.name, "[memory] embedder", self._load)
            yield self._model

    def _load(self, local: bool) -> Any:
        from sentence_transformers import SentenceTransformer

        return SentenceTransformer(self.name, local_files_only=local)


@cache
def embedder(name: str) -> Embedder:
    return Embedder(name if "/" in name or Path(name).is_dir() else f"sentence-transformers/{name}")
