"""What the ledger needs of a database, and how a stored format is versioned."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from typing import Any, Protocol

from eneros_llm.domain import StateError
from eneros_llm.i18n import Text

BUSY_SECS = 60
CLOSED = Text("The site is closed. Use it inside its `with` block.")


class DamageError(Exception):
    """A row cannot be read. The database adds where it is, and the mend."""


class Sql(Protocol):
    """A connection whose queries keep to what SQLite and PostgreSQL share, with `?` for values."""

    def execute(self, query: str, values: Sequence[Any] = (), /) -> Any: ...

    def executemany(self, query: str, rows: Iterable[Sequence[Any]], /) -> Any: ...


class LedgerTable:
    """The base of a group of queries, which run in the transaction that has begun on `db`."""

    def __init__(self, db: Sql) -> None:
        self._db = db


@dataclass(frozen=True)
class Format:
    """A versioned schema. To change it, change `tables` and append an upgrade; edit no old one."""

    part: str
    tables: str = ""
    """`{serial}` is a rising key, `{blob}` bytes, and `{rowid}` the order of insertion.

    `{clustered}` follows a table that is best stored in the order of its primary key."""
    upgrades: tuple[Callable[[Sql], None], ...] = ()
    """The first takes format 1 to format 2, and so on."""

    @property
    def version(self) -> int:
        return 1 + len(self.upgrades)

    def upgrade(self, db: Sql, found: int) -> None:
        """Runs the upgrades inside the caller's transaction, which also stamps the new version."""
        for step in self.upgrades[found - 1 :]:
            step(db)


class Database(Protocol):
    def prepare(self, format: Format) -> None:
        """Make the tables, or bring them up to date. A newer format is refused."""

    def transaction(self, *, write: bool) -> AbstractContextManager[Sql]:
        """Opens an atomic transaction. Writers take turns, across threads and processes."""

    def close(self) -> None: ...


def too_new_error(what: object, found: int, version: int) -> StateError:
    return StateError(
        "{what} has format {found}, and this version of eneros_llm reads up to format {version}. "
        "Upgrade eneros_llm.",
        what=what,
        found=found,
        version=version,
    )


@contextmanager
def decoding(what: Text) -> Iterator[None]:
    try:
        yield
    except (TypeError, ValueError, LookupError, AttributeError, NotImplementedError):
        raise DamageError(Text("{what} cannot be read", what=what)) from None
