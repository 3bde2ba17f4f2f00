"""Opens a site's record and its bus: embedded, or on the services that `[cluster]` names."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from eneros_llm.config import Settings
from eneros_llm.domain import InputError
from eneros_llm.ledger import Checkpoints, FileCheckpoints, Ledger, Transaction
from eneros_llm.messaging import Exchange, SharedState

if TYPE_CHECKING:
    from eneros_llm.ledger.postgres import Leases


def open_ledger(
    settings: Settings,
    namespace: str,
    folder: Path | None,
    first: Callable[[Transaction], None] | None = None,
) -> Ledger:
    if not settings.cluster.ledger:
        return Ledger(folder, first)
    with _requiring_extra("ledger"):
        from eneros_llm.ledger.postgres import Postgres
    return Ledger(Postgres(settings.cluster, namespace))


def open_checkpoints(
    settings: Settings, namespace: str, folder: Path | None
) -> "tuple[Checkpoints, Leases | None]":
    if not settings.cluster.ledger:
        return FileCheckpoints(folder), None
    from eneros_llm.ledger.postgres import Leases, Postgres, PostgresCheckpoints

    with ExitStack() as undo:
        undo.callback((leases := Leases(Postgres(settings.cluster, namespace))).close)
        checkpoints = PostgresCheckpoints(Postgres(settings.cluster, namespace), leases)
        undo.pop_all()
    return checkpoints, leases


def open_bus(settings: Settings, namespace: str, ledger: Ledger) -> tuple[Exchange, SharedState]:
    exchange = Exchange(settings.agent.message_queue_size)
    if not settings.cluster.bus:
        return exchange, SharedState(ledger)
    with _requiring_extra("bus"):
        from eneros_llm.messaging.nats import Connection, NatsRelay, NatsUpdates
    link = Connection(settings.cluster, namespace)
    exchange.relay, shared = NatsRelay(link, exchange), SharedState(NatsUpdates(link, ledger))
    link.start()
    return exchange, shared


@contextmanager
def _requiring_extra(key: str) -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        raise InputError(
            "[cluster] {key} needs a client that is not installed ({name}). Install eneros_llm "
            "again with its `cluster` extra; in a checkout, pip install '.[cluster]'",
            key=key,
            name=error.name,
        ) from None
