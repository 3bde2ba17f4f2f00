"""Counts use against the quotas. A quota that is not set costs nothing."""

from datetime import UTC, datetime
from typing import Literal

from eneros_llm.concurrency import current_caller
from eneros_llm.config import Settings
from eneros_llm.domain import Case, QuotaError
from eneros_llm.i18n import Text
from eneros_llm.ledger import Ledger, Transaction

Daily = Literal["tool_calls_per_day", "model_tokens_per_day"]
_TOMORROW = Text("It starts again at midnight UTC")


class Meter:
    """Counts a site's use. Where a quota has no room, it audits and raises a QuotaError."""

    def __init__(self, ledger: Ledger, settings: Settings, user: str) -> None:
        self._ledger, self._user = ledger, user
        self._quotas, self._max_agents = settings.quotas, settings.agent.max_agents

    def admit_agents(self, total: int) -> None:
        limits = {"[agent] max_agents": self._max_agents, "[quotas] agents": self._quotas.agents}
        for quota, limit in limits.items():
            if limit is not None and total > limit:
                asked = Text("That would be {total:,}", total=total)
                with self._ledger.transaction() as tx:
                    refusal = self._quota_error(tx, None, quota, limit, asked)
                raise refusal

    def count_tool_call(self, by: str | None, *, is_emergency: bool) -> None:
        """Counts a call against the day's quota. An emergency's calls are never refused."""
        self._consume("tool_calls_per_day", 1, by, refusable=not is_emergency)

    def admit_model_call(self, by: str | None) -> None:
        """Refuses if the day's tokens are spent. A cost is known late, so a call may overdraw."""
        self._consume("model_tokens_per_day", 0, by, refusable=True)

    def count_tokens(self, tokens: int) -> None:
        self._consume("model_tokens_per_day", tokens, None, refusable=False)

    def store_case(self, case: Case, *, warns: bool) -> Case:
        limit = self._quotas.cases
        with self._ledger.transaction() as tx:
            if limit is None or tx.memories.count_stored() < limit:
                return tx.memories.add(case, warns=warns)
            mend = Text("`eneros memory forget` makes room")
            refusal = self._quota_error(tx, case.agent, "[quotas] cases", limit, mend)
        raise refusal

    def _consume(self, quota: Daily, amount: int, by: str | None, *, refusable: bool) -> None:
        if (limit := getattr(self._quotas, quota)) is None:
            return
        today = datetime.now(UTC).date().isoformat()
        with self._ledger.transaction() as tx:
            if not refusable or tx.usage.of(quota, today) < limit:
                tx.usage.add(quota, today, amount)
                return
            refusal = self._quota_error(tx, by, f"[quotas] {quota}", limit, _TOMORROW)
        raise refusal

    def _quota_error(
        self, tx: Transaction, by: str | None, quota: str, limit: int, more: str
    ) -> QuotaError:
        user = caller.name if (caller := current_caller.get()) else self._user
        tx.record("quota", by or user, None, quota=quota, limit=limit)
        return QuotaError(
            "Refused by the quota {quota} = {limit}. {more}. To allow more, raise it in "
            "eneros.toml.",
            quota=quota,
            limit=limit,
            more=more,
        )
