"""Decoding of a Hugging Face model under a grammar. Importing this imports torch."""

import json
import math
import threading
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import llguidance
import llguidance.hf
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from eneros_llm.domain import ModelError
from eneros_llm.memory import load_or_download
from eneros_llm.reasoning.models.cpu import for_cpu
from eneros_llm.reasoning.models.prompt_cache import PromptCache

_FIXED_DATE = "{% macro strftime_now(format) %}01 July 2025{% endmacro %}"
"""Some chat templates write today's date, which would outdate a stored prompt each night."""
_LEAST_ROOM = 256
"""A prompt must leave this many tokens of the model's context for the reply."""
_MOST_RETRIES = 3
_HOPELESS = 1e-4
"""A search gives up on a reply that is less likely than this, and may so end with none."""
_CLEARLY_LIKELIER = 3
"""A second try must be this much likelier than the first, since short replies always gain."""
_loading = threading.Lock()


class Completion(NamedTuple):
    text: str
    tokens_read: int
    tokens_written: int
    probability: float
    """How likely the model is to make this reply's choices, if nothing constrains it."""
    is_cut_off: bool


class _Path(NamedTuple):
    probability: float
    tokens: list[int]


class ConstrainedDecoder:
    """A model that writes only what a grammar allows. It runs on a GPU if there is one."""

    def __init__(self, name: str, precision: str) -> None:
        def load(local: bool) -> tuple[Any, Any]:
            return (
                AutoTokenizer.from_pretrained(name, local_files_only=local),
                AutoModelForCausalLM.from_pretrained(name, dtype="auto", local_files_only=local),
            )

        self._tokenizer, model = load_or_download(name, "[llm] model", load)
        if not self._tokenizer.chat_template:
            raise ModelError(
                "{name} has no chat template. Choose an instruction-tuned model.", name=name
            )
        gpu = torch.accelerator.current_accelerator(check_available=True)
        model = model.to(gpu) if gpu else for_cpu(model, int8=precision == "int8")
        self._config = config = model.config.get_text_config()
        files = [(f.name, f.stat().st_mtime) for f in sorted(Path(name).glob("*"))]
        version = getattr(model.config, "_commit_hash", None)
        self._cache = PromptCache(model, (name, version, files, str(gpu or precision)))
        # Some models end a turn with another token than the one that ends a text.
        ends = model.generation_config.eos_token_id
        ends = [self._tokenizer.eos_token_id, *(ends if isinstance(ends, list) else [ends])]
        self._ends = [token for token in dict.fromkeys(ends) if token is not None]
        self._vocabulary = llguidance.hf.from_tokenizer(
            self._tokenizer, config.vocab_size, self._ends
        )
        self._lock = threading.Lock()

    def complete(
        self,
        chat: Sequence[dict[str, str]],
        grammar: str,
        max_tokens: int,
        stopped: Callable[[], bool],
        stored: str = "",
        searches: bool = False,
        sample: Callable[[Any], int] | None = None,
        on_text: Callable[[str], None] | None = None,
    ) -> Completion:
        """Writes the next turn, or goes on with the last if that is the model's own.

        The model runs only where the grammar leaves a choice. Its work on the prompt up to the end
        of the text `stored` is kept on disk. The likeliest token can lead to where the grammar
        allows only unlikely ones. If it `searches`, it then goes back and tries the runners-up.
        `sample` draws each token in place of the likeliest, and `on_text` gets the text so far.
        """
        goes_on = chat[-1]["role"] == "assistant"
        prompt = self._tokenizer.apply_chat_template(
            list(chat[:-1] if goes_on else chat),
            add_generation_prompt=True,
            tokenize=False,
            chat_template=_FIXED_DATE + self._tokenizer.get_chat_template(),
            enable_thinking=False,
        ) + (chat[-1]["content"] if goes_on else "")
        cut = prompt.index(stored) + len(stored) if stored else 0
        prefix, rest = (self._encode(part) for part in (prompt[:cut], prompt[cut:]))
        tokens = prefix + rest
        room = getattr(self._config, "max_position_embeddings", math.inf) - len(tokens)
        if room < min(max_tokens, _LEAST_ROOM):
            raise ModelError("The conversation is too long for this model. Start a new thread.")
        max_tokens = int(min(max_tokens, room))
        matcher = llguidance.LLMatcher(self._vocabulary, grammar, log_level=0)
        forks: list[_Path] = []

        def follow(start: _Path, floor: float) -> _Path:
            """Takes the likeliest token each time, until the reply ends or falls below `floor`."""
            probability, reply = start.probability, [*start.tokens]
            matcher.reset()
            matcher.consume_tokens(reply)
            while len(reply) < max_tokens and not matcher.is_stopped() and probability >= floor:
                if not (chosen := matcher.compute_ff_tokens()):
                    bias = bytearray(matcher.compute_logit_bias())
                    odds = (torch.frombuffer(bias, dtype=torch.uint8) > 0).double()
                    if odds.sum() > 1:
                        belief = self._cache.logits(tokens + reply, stopped).double().softmax(-1)
                        odds = belief * odds[: len(belief)]
                    best, *others = zip(*(each.tolist() for each in odds.topk(3)), strict=True)
                    if sample:
                        best = (odds[drawn := sample(odds)].item(), drawn)
                    forks.extend(_Path(probability * p, [*reply, token]) for p, token in others)
                    probability, chosen = probability * best[0], [best[1]]
                matcher.consume_tokens(chosen)
                reply += chosen
                if on_text:  # a character can take several tokens
                    on_text(self._decode(reply).rstrip("\N{REPLACEMENT CHARACTER}"))
            if matcher.is_error():
                raise ModelError(
                    "The model cannot be held to this schema: {why:.200}", why=matcher.get_error()
                )
            return _Path(probability, reply)

        with self._lock, torch.inference_mode():
            if prefix:
                self._cache.start_with(prefix, stopped)
            least = _HOPELESS * searches
            found = follow(_Path(1, []), least)
            floor = max(found.probability * _CLEARLY_LIKELIER, least)
            for _ in range(_MOST_RETRIES * searches):
                forks.sort()
                if not forks or forks[-1].probability <= floor:
                    break
                if (other := follow(forks.pop(), floor)).probability > floor:
                    found, floor = other, other.probability
        whole = found.tokens if found.probability >= least else []
        is_cut_off = not (searches or matcher.is_stopped())
        return Completion(
            self._decode(whole), len(tokens), len(found.tokens), found.probability, is_cut_off
        )

    def terminal(self, marker: str) -> str:
        """Returns a marker as a grammar must write it: by its id if it is a special token."""
        token, *more = self._encode(marker)
        is_special = not more and self._vocabulary.is_special_token(token)
        return f"<[{token}]>" if is_special else json.dumps(marker)

    def escape_markers(self, text: str) -> str:
        """Alters the text so that it cannot pass for the chat template's own markers."""
        for marker in self._tokenizer.get_added_vocab():
            text = text.replace(marker, " ") if marker.strip() else text
        return text

    def _decode(self, tokens: list[int]) -> str:
        written = [token for token in tokens if token not in self._ends]
        return str(self._tokenizer.decode(written, clean_up_tokenization_spaces=False))

    def _encode(self, text: str) -> list[int]:
        return list(self._tokenizer.encode(text, add_special_tokens=False))


def load_decoder(name: str, precision: str) -> ConstrainedDecoder:
    """Returns the model's decoder, which is loaded once per process."""
    with _loading:
        return _cached_decoder(name, precision)


_cached_decoder = cache(ConstrainedDecoder)
