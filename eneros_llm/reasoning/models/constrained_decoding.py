"""Greedy decoding of a Hugging Face model under a grammar. Importing this imports torch."""

import threading
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import llguidance
import llguidance.hf
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer, DynamicCache

from eneros_llm.concurrency import preemption_point
from eneros_llm.domain import ModelError
from eneros_llm.memory import load_or_download

_ROWS_IN_CACHE = 512
_PREFILL_TOKENS = 256
_loading = threading.Lock()


class _WidenedLinear(torch.nn.Module):  # type: ignore[misc]
    """Keeps 16-bit weights, which halves the memory, and multiplies in 32 bits.

    Most CPUs multiply 16-bit matrices several times slower than they widen them block by block.
    """

    def __init__(self, narrow: Any) -> None:
        super().__init__()
        self.weight, self.bias = narrow.weight, narrow.bias

    def forward(self, x: Any) -> Any:
        linear = torch.nn.functional.linear
        if x.shape[-2] <= 2:  # bound by reading the weights, which widening only adds to
            y = linear(x.to(self.weight.dtype), self.weight).float()
        else:
            blocks = self.weight.split(_ROWS_IN_CACHE)
            y = torch.cat([linear(x, rows.float()) for rows in blocks], -1)
        return y if self.bias is None else y + self.bias


class ConstrainedDecoder:
    def __init__(self, name: str) -> None:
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
        self._model = model.to("cuda") if torch.cuda.is_available() else _for_cpu(model)
        self._vocabulary = llguidance.hf.from_tokenizer(self._tokenizer, model.config.vocab_size)
        self._lock = threading.Lock()
        self._cache: Any = None
        self._cached: list[int] = []

    def complete(
        self,
        chat: Sequence[dict[str, str]],
        grammar: str,
        max_tokens: int,
        stopped: Callable[[], bool],
    ) -> tuple[str, int, int]:
        """Returns the reply, up to `max_tokens`, and how many tokens were read and written.

        The model runs only where the grammar leaves a choice.
        """
        prompt = self._tokenizer.apply_chat_template(
            list(chat), add_generation_prompt=True, tokenize=False
        )
        tokens = self._tokenizer.encode(prompt, add_special_tokens=False)
        if len(tokens) + max_tokens > self._model.config.max_position_embeddings:
            raise ModelError("The conversation is too long for this model. Start a new thread.")
        matcher = llguidance.LLMatcher(self._vocabulary, grammar, log_level=0)
        reply: list[int] = []
        with self._lock, torch.inference_mode():
            while len(reply) < max_tokens and not matcher.is_stopped():
                chosen = matcher.compute_ff_tokens()
                if not chosen:
                    bias = bytearray(matcher.compute_logit_bias())
                    allowed = torch.frombuffer(bias, dtype=torch.uint8) > 0
                    if allowed.sum() > 1:
                        logits = self._logits(tokens + reply, stopped)
                        allowed = logits.masked_fill(~allowed[: len(logits)], -torch.inf)
                    chosen = [int(allowed.float().argmax())]
                matcher.consume_tokens(chosen)
                reply += chosen
        if matcher.is_error():
            raise ModelError(
                "The model cannot be held to this schema: {why:.200}", why=matcher.get_error()
            )
        return str(self._tokenizer.decode(reply, skip_special_tokens=True)), len(tokens), len(reply)

    def escape_markers(self, text: str) -> str:
        """Alters the text so that it cannot pass for the chat template's own markers."""
        for marker in self._tokenizer.all_special_tokens:
            text = text.replace(marker, " ")
        return text

    def _logits(self, tokens: list[int], stopped: Callable[[], bool]) -> Any:
        """Returns the next token's logits, reusing the cache of the longest shared prefix."""
        pairs = [*zip(self._cached, tokens[:-1], strict=False)]
        kept = next((n for n, (a, b) in enumerate(pairs) if a != b), len(pairs))
        if not kept:
            self._cache = DynamicCache()
        elif kept < len(self._cached):
            self._cache.crop(kept - len(self._cached))
        self._cached = []  # until the cache is known to be whole again
        for start in range(kept, len(tokens), _PREFILL_TOKENS):
            preemption_point()
            if stopped():
                raise ModelError("The model was stopped.")
            ids = torch.tensor([tokens[start : start + _PREFILL_TOKENS]], device=self._model.device)
            output = self._model(ids, cache=self._cache, use_cache=True, logits_to_keep=1)
        self._cached = list(tokens)
        return output.logits[0, -1].float().cpu()


def _for_cpu(model: Any) -> Any:
    for module in list(model.modules()):
        for name, child in module.named_children():
            if type(child) is torch.nn.Linear:
                setattr(module, name, _WidenedLinear(child))
            elif isinstance(child, torch.nn.Embedding):
                child.register_forward_hook(lambda _module, _inputs, output: output.float())
            elif not any(child.children()) and not isinstance(child, _WidenedLinear):
                child.float()
    return model


def load_decoder(name: str) -> ConstrainedDecoder:
    """Returns the model's decoder, which is loaded once per process."""
    with _loading:
        return _cached_decoder(name)


_cached_decoder = cache(ConstrainedDecoder)
