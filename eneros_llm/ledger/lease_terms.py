"""A worker's unbroken stretch in a cluster. Work that is done in its name ends with it."""

import secrets
from contextvars import ContextVar
from time import monotonic

from eneros_llm.domain import LedgerLostError


class LeaseTerm:
    def __init__(self, site: str) -> None:
        self.id, self.site = secrets.token_hex(8), site
        self.ends = 0.0
        """When it ends by this process's clock, which is never later than the ledger has it."""

    @property
    def is_over(self) -> bool:
        """Whether the term has ended. It only saves work, as the ledger refuses late writes."""
        return monotonic() >= self.ends


current_term: ContextVar[LeaseTerm | None] = ContextVar("current_term", default=None)


def require_term() -> None:
    """Raises if the term is over, before a write to a service that cannot check the lease."""
    if (term := current_term.get()) and term.is_over:
        raise lapsed_error()


def lapsed_error() -> LedgerLostError:
    return LedgerLostError(
        "This worker's lease ran out, so it executes nothing more of that work, which may have "
        "moved to another. It was frozen or cut off for longer than [cluster] lease_secs."
    )
