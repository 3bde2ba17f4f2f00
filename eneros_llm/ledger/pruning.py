"""Deletes what old runs leave behind. The audit keeps what they did."""

from contextlib import suppress

from eneros_llm.concurrency import return_free_memory
from eneros_llm.ledger.checkpoints import ONCE_PREFIX, Checkpoints, ThreadBusyError
from eneros_llm.ledger.store import Ledger

KEPT_RUNS = 100
"""How many ended runs keep their permits, their reports and, on a named thread, their history."""
KEPT_THREADS = 1000
"""How many named threads, conversations among them, keep their latest checkpoint."""
_BATCH = 25


def prune(ledger: Ledger, checkpoints: Checkpoints) -> None:
    """Deletes old runs, checkpoints first, so that an unlisted run cannot be replayed from one."""
    with ledger.transaction(write=False) as tx:
        if len(old := tx.old_runs(KEPT_RUNS)) < _BATCH:
            return
    threads = checkpoints.threads()
    named = [thread for thread in threads if not thread.startswith(ONCE_PREFIX)][:KEPT_THREADS]
    for thread in set(threads).difference(named):
        _delete_if_idle(ledger, checkpoints, thread)
    checkpoints.prune(sorted(set(old.values()).intersection(named)))
    with ledger.transaction() as tx:
        tx.retire(old)
    return_free_memory()


def _delete_if_idle(ledger: Ledger, checkpoints: Checkpoints, thread: str) -> None:
    def is_idle() -> bool:
        with ledger.transaction(write=False) as tx:
            return not tx.unfinished_run_on(thread)

    # Asked twice: taking an unfinished run's thread, even briefly, would turn its operator away.
    if is_idle():
        with suppress(ThreadBusyError), checkpoints.driving(thread):
            if is_idle():
                checkpoints.delete_thread(thread)
