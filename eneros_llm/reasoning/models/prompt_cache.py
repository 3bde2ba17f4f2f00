"""Runs a model on tokens, reusing its work on the prompts before. Importing this imports torch."""

import copy
import hashlib
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import torch
from huggingface_hub import cached_assets_path
from rich.console import Console
from rich.progress import track
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from transformers import Cache, DynamicCache, DynamicLayer

from eneros_llm.concurrency import preemption_point
from eneros_llm.domain import ModelError
from eneros_llm.i18n import Text, render, terminal_language

_TOKENS_AT_ONCE = 256
_SPARE_TOKENS = 512
_OF_KEYS_AND_VALUES = {"full_attention", "sliding_attention", "chunked_attention"}


class _InPlaceLayer(DynamicLayer):  # type: ignore[misc]
    """Appends keys and values into spare room. Its parent copies them all for each token."""

    keys: Any
    values: Any
    _room: Any = None

    def update(self, keys: Any, values: Any, *_: Any, **__: Any) -> tuple[Any, Any]:
        if not self.is_initialized:
            self.lazy_initialization(keys, values)
        start = self.get_seq_length()
        end = start + keys.shape[-2]
        if self._room is None or end > self._room[0].shape[-2]:
            shape = (*keys.shape[:2], end + _SPARE_TOKENS)
            self._room = [new.new_empty(*shape, new.shape[-1]) for new in (keys, values)]
            for room, old in (
                zip(self._room, (self.keys, self.values), strict=True) if start else ()
            ):
                room[:, :, :start] = old
        for room, new in zip(self._room, (keys, values), strict=True):
            room[:, :, start:end] = new
        self.keys, self.values = (room[:, :, :end] for room in self._room)
        return self.keys, self.values


class PromptCache:
    """A model with the keys and values of the tokens that it last read."""

    def __init__(self, model: Any, identity: object) -> None:
        """`identity` tells these weights from all others, in the names of files."""
        self._model, self._identity = model, identity
        self._tokens: list[int] = []
        kinds = getattr(model.config.get_text_config(), "layer_types", None) or ()
        self._is_hybrid = not _OF_KEYS_AND_VALUES.issuperset(kinds)
        """A hybrid model has layers with a running state, which cannot be taken back."""
        self._start: tuple[list[int], Any] = ([], None)
        """A hybrid model's instructions, and its cache when it had read them."""
        self._clear()

    def logits(self, tokens: list[int], stopped: Callable[[], bool]) -> Any:
        """Returns the next token's logits. Only what follows the longest shared prefix is read."""
        pairs = [*zip(self._tokens, tokens[:-1], strict=False)]
        kept = next((n for n, (a, b) in enumerate(pairs) if a != b), len(pairs))
        if not kept or (self._is_hybrid and kept < len(self._tokens)):
            kept = self._restart(tokens)
        elif kept < len(self._tokens):
            self._cache.crop(kept - len(self._tokens))
        self._tokens = []  # until the cache is known to be whole again
        starts: Any = range(kept, len(tokens), _TOKENS_AT_ONCE)
        if len(starts) > 2 and sys.stderr.isatty():
            doing = render(Text("The model reads its instructions"), terminal_language.get())
            starts = track(starts, doing, console=Console(stderr=True), transient=True)
        for start in starts:
            preemption_point()
            if stopped():
                raise ModelError("The model was stopped.")
            ids = torch.tensor([tokens[start : start + _TOKENS_AT_ONCE]], device=self._model.device)
            output = self._model(ids, cache=self._cache, use_cache=True, logits_to_keep=1)
        self._tokens = list(tokens)
        return output.logits[0, -1].float().cpu()

    def start_with(self, prefix: list[int], stopped: Callable[[], bool]) -> None:
        """Reads the product's own instructions, and keeps the result on disk beside the model."""
        if self._tokens[: len(prefix)] == prefix:
            return
        if self._is_hybrid:
            if self._start[0] != prefix:
                self.logits(prefix, stopped)
                self._start = list(prefix), copy.deepcopy(self._cache)
            return
        key = hashlib.sha256(repr((self._identity, prefix)).encode()).hexdigest()[:24]
        try:
            stored = load_file(cached_assets_path("eneros_llm") / f"{key}.safetensors")
        except (OSError, SafetensorError):
            self.logits(prefix, stopped)
            with suppress(OSError, SafetensorError):  # a read-only cache only costs time
                self._store(key)
        else:
            self._clear()
            for n in range(len(stored)):
                self._cache.update(*stored[str(n)].to(self._model.device), n)
            self._tokens = list(prefix)

    def _store(self, key: str) -> None:
        layers = enumerate(self._cache.layers)
        partial = cached_assets_path("eneros_llm") / f"{key}.{os.getpid()}"
        try:
            save_file({str(n): torch.stack((own.keys, own.values)) for n, own in layers}, partial)
            partial.replace(partial.with_suffix(".safetensors"))
        finally:
            partial.unlink(missing_ok=True)

    def _restart(self, tokens: list[int]) -> int:
        """Goes back to the kept start of these tokens, or to nothing. Returns how many are read."""
        start, cache = self._start
        if start and tokens[:-1][: len(start)] == start:
            self._cache = copy.deepcopy(cache)
            return len(start)
        self._clear()
        return 0

    def _clear(self) -> None:
        if self._is_hybrid:
            self._cache = DynamicCache(config=self._model.config)
        else:
            self._cache = Cache(layer_class_to_replicate=_InPlaceLayer)
        self._tokens = []
