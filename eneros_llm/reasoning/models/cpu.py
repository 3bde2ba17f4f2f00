"""Makes a Hugging Face model fast on a CPU. Importing this imports torch."""

import ctypes
import math
import mmap
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

import torch
from scipy.linalg import hadamard
from transformers import AttentionInterface, AttentionMaskInterface

from eneros_llm.concurrency.malloc_trim import return_free_memory

_ROTATED_TOGETHER = 128
_ROWS_AT_ONCE = 128
_ATTENTION = "grouped_sdpa"


class Int8Linear(torch.nn.Module):  # type: ignore[misc]
    """A linear layer that multiplies in 8-bit integers.

    A few inputs of a language model's layers are hundreds of times the size of the rest, and would
    take up the whole range. So inputs and weights are both turned by a Hadamard matrix, which
    spreads those over many inputs and leaves the product as it is.
    """

    def __init__(self, linear: Any) -> None:
        super().__init__()
        whole, scales = [], []
        for rows in linear.weight.detach().split(_ROWS_AT_ONCE):
            turned = _rotated(rows.float())
            scales.append(_largest(turned) / 127)
            whole.append(turned.div_(scales[-1]).round_().to(torch.int8))
        scale = torch.cat(scales).flatten().double()
        weight = torch._make_per_channel_quantized_tensor(  # noqa: SLF001
            torch.cat(whole), scale, torch.zeros(len(scale), dtype=torch.long), 0
        )
        self._packed = torch.ops.quantized.linear_prepack(weight, None)
        self._bias = None if linear.bias is None else linear.bias.detach().float()

    def forward(self, x: Any) -> Any:
        turned = _rotated(x)
        # The kernel has one scale for all tokens, so each is brought to the same range first.
        scale = _largest(turned)
        y = torch.ops.quantized.linear_dynamic(turned.div_(scale), self._packed, True).mul_(scale)
        return y if self._bias is None else y.add_(self._bias)


def for_cpu(model: Any, *, int8: bool) -> Any:
    """Returns the model in 32 bits, or with 8-bit linear layers. Most CPUs are slow at 16 bits."""
    if model.config._attn_implementation == "sdpa":  # noqa: SLF001
        AttentionInterface.register(_ATTENTION, _grouped_attention)
        AttentionMaskInterface.register(_ATTENTION, AttentionMaskInterface()["sdpa"])
        model.set_attn_implementation(_ATTENTION)
    if not int8:
        return model.float()

    def quantise(name: str) -> None:
        linear = model.get_submodule(name)
        model.set_submodule(name, Int8Linear(linear))
        _release(linear.weight)

    for module in model.modules():
        if isinstance(module, torch.nn.Embedding):  # the output layer may share its weights
            module.weight = torch.nn.Parameter(module.weight.clone(), requires_grad=False)
            module.register_forward_hook(lambda _module, _inputs, output: output.float())
        elif not any(module.children()) and type(module) is not torch.nn.Linear:
            module.float()
    linears = [name for name, each in model.named_modules() if type(each) is torch.nn.Linear]
    with warnings.catch_warnings(), ThreadPoolExecutor(min(torch.get_num_threads(), 4)) as pool:
        warnings.filterwarnings("ignore", ".*quantized tensor creation")  # torch's version is bound
        list(pool.map(quantise, reversed(linears)))
    return_free_memory()
    return model


def _release(weight: Any) -> None:
    """Drops a used weight's pages, which would stay resident for as long as its file is mapped."""
    if sys.platform == "linux":
        start = -(-weight.data_ptr() // mmap.PAGESIZE) * mmap.PAGESIZE
        size = max(weight.data_ptr() + weight.nbytes - start, 0) // mmap.PAGESIZE * mmap.PAGESIZE
        ctypes.CDLL(None).madvise(ctypes.c_void_p(start), ctypes.c_size_t(size), mmap.MADV_DONTNEED)


def _grouped_attention(
    _module: Any, query: Any, key: Any, value: Any, mask: Any, scaling: float, **_: Any
) -> tuple[Any, None]:
    """Attends with all the heads that share keys at once, so that the cache is read only once."""
    batch, heads, length, size = query.shape
    shared = heads // key.shape[1]
    if mask is None and length > 1:
        mask = torch.ones(length, key.shape[2], dtype=torch.bool).tril()[None, None]
    found = torch.nn.functional.scaled_dot_product_attention(
        query.reshape(batch, -1, shared * length, size),
        key,
        value,
        attn_mask=None if mask is None else mask.repeat(1, 1, shared, 1),
        scale=scaling,
    )
    return found.reshape(batch, heads, length, -1).transpose(1, 2).contiguous(), None


def _rotated(rows: Any) -> Any:
    size = math.gcd(rows.shape[-1], _ROTATED_TOGETHER)
    return (rows.reshape(-1, size) @ _hadamard(size)).view(rows.shape)


@cache
def _hadamard(size: int) -> Any:
    return torch.tensor(hadamard(size) / math.sqrt(size), dtype=torch.float32)


def _largest(rows: Any) -> Any:
    return rows.abs().amax(-1, keepdim=True).clamp_(min=1e-12)
