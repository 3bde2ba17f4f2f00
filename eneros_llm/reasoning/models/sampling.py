"""Draws a model's next token at a temperature. Importing this imports torch."""

from typing import Any

import torch


class Sampler:
    """Draws the tokens of one reply. The same seed draws the same ones."""

    def __init__(self, temperature: float, top_p: float, seed: int | None) -> None:
        self._temperature, self._top_p, self._random = temperature, top_p, torch.Generator()
        if seed is None:
            self._random.seed()
        else:
            self._random.manual_seed(seed)

    def __call__(self, odds: Any) -> int:
        """Returns one of the tokens whose odds are above zero."""
        shares, tokens = (odds.log() / self._temperature).softmax(-1).sort(descending=True)
        shares[shares.cumsum(-1) - shares >= self._top_p] = 0
        return int(tokens[torch.multinomial(shares, 1, generator=self._random)])
