"""Prices the tokens of an evaluation, and holds it to its caps."""

import math
import threading
from collections.abc import Mapping, Sequence

from eneros_llm.domain import InputError
from eneros_llm.evaluation.records import ModelUsage
from eneros_llm.i18n import Text

Price = Sequence[float]
"""The price of a million input tokens, and that of a million output tokens."""
ANY_MODEL = "*"


class Spending:
    """What all the cases have spent so far.

    Raises:
        InputError: A price or a cap is not a number from 0 up, or `max_cost` has no prices.
    """

    def __init__(
        self,
        prices: Mapping[str, Price] | Price | None,
        max_cost: float | None,
        max_tokens: int | None,
    ) -> None:
        named = prices if isinstance(prices, Mapping) else {ANY_MODEL: prices} if prices else {}
        named = {k: v if isinstance(v, Sequence) else () for k, v in named.items()}
        amounts = [max_cost or 0, max_tokens or 0, *(p for pair in named.values() for p in pair)]
        if any(len(pair) != 2 for pair in named.values()) or not all(
            isinstance(each, int | float) and 0 <= each < math.inf for each in amounts
        ):
            raise InputError(
                "A price is two numbers, for a million input and output tokens. Those and the "
                "caps are from 0 up."
            )
        if max_cost is not None and not named:
            raise InputError("A cap on the cost needs prices. Give them, or cap the tokens.")
        # A reply names its model without the provider.
        self._prices = {name.partition(":")[2]: pair for name, pair in named.items()} | {**named}
        self._max_cost, self._max_tokens = max_cost, max_tokens
        self._cost, self._tokens, self._lock = 0.0, 0, threading.Lock()

    @property
    def is_capped(self) -> bool:
        return (self._max_cost, self._max_tokens) != (None, None)

    def cost(self, usage: Mapping[str, ModelUsage]) -> float | None:
        """Returns the cost, or None if one of the models has no price."""
        total = 0.0
        for model, used in usage.items():
            if not (price := self._price(model)):
                return None
            total += (used.input_tokens * price[0] + used.output_tokens * price[1]) / 1e6
        return total

    def add(self, usage: Mapping[str, ModelUsage]) -> None:
        with self._lock:
            self._cost += self.cost(usage) or 0
            self._tokens += sum(each.input_tokens + each.output_tokens for each in usage.values())

    def refusal(self, model: str) -> Text | None:
        """Says why the model may not be called now, if it may not."""
        if self._max_cost is not None and not self._price(model):
            return Text("{model} has no price, and the cost is capped", model=model)
        for spent, cap in ((self._cost, self._max_cost), (self._tokens, self._max_tokens)):
            if cap is not None and spent >= cap:
                return Text("the cap of {cap:,} is spent", cap=cap)
        return None

    def _price(self, model: str) -> Price | None:
        return self._prices.get(model) or self._prices.get(ANY_MODEL)
