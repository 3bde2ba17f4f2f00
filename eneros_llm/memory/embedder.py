"""Text to vectors, by sentence-transformers. A model is loaded once per process, on first use."""

import hashlib
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from eneros_llm.memory.hub import load_or_download

Vectors = NDArray[np.float32]

_LONG_JOB = 100


class Embedder:
    def __init__(self, name: str) -> None:
        self.name = name
        self._model: Any = None
        self._lock = threading.Lock()
        self._fixed: dict[tuple[str, ...], Vectors] = {}

    def embed(self, texts: Sequence[str]) -> Vectors:
        """Returns one unit vector for each text."""
        with self._lock:
            if self._model is None:
                self._model = load_or_download(self.name, "[memory] embedder", self._load)
            progress = len(texts) > _LONG_JOB and sys.stderr.isatty()
            vectors = self._model.encode(
                list(texts), normalize_embeddings=True, show_progress_bar=progress
            )
        return np.asarray(vectors, dtype=np.float32)

    def embed_fixed(self, texts: tuple[str, ...]) -> Vectors:
        """Embeds the product's own texts, and keeps their vectors on disk beside the model."""
        from huggingface_hub import cached_assets_path

        if texts not in self._fixed:
            stamp = Path(self.name).stat().st_mtime if Path(self.name).is_dir() else None
            key = hashlib.sha256(repr((self.name, stamp, texts)).encode()).hexdigest()[:24]
            try:
                self._fixed[texts] = np.load(cached_assets_path("eneros_llm") / f"{key}.npy")
            except (OSError, ValueError, EOFError):
                self._fixed[texts] = self.embed(texts)
                with suppress(OSError):  # a read-only cache only costs time
                    np.save(cached_assets_path("eneros_llm") / f"{key}.npy", self._fixed[texts])
        return self._fixed[texts]

    def _load(self, local: bool) -> Any:
        from sentence_transformers import SentenceTransformer

        return SentenceTransformer(self.name, local_files_only=local)


@cache
def embedder(name: str) -> Embedder:
    return Embedder(name if "/" in name or Path(name).is_dir() else f"sentence-transformers/{name}")
