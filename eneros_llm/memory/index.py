"""The Chroma index of the ledger's cases."""

import secrets
import shutil
import threading
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock

from eneros_llm.domain import EnerosError, StateError
from eneros_llm.i18n import Text
from eneros_llm.ledger import explain_errors, too_new_error

INDEX_FORMAT = 2
REINDEX_HINT = Text("Run `eneros memory reindex`; no case is lost.")
_MOST_UNSAVED = 16
"""Each client that opens the index adds again the vectors that Chroma has not yet saved in it."""


class FolderIndex:
    """The index in the state folder. With no folder, it lives in memory."""

    def __init__(self, folder: Path | None) -> None:
        self._path = folder / "chroma" if folder else None
        self._name = "cases" if folder else f"cases-{secrets.token_hex(8)}"
        self._scratch: Any = None
        self._settings: Any = None
        """Chroma's settings are kept, as they take longer to make than a query takes."""
        self._lock = threading.Lock()

    @contextmanager
    def opened(self, stamp: Mapping[str, Any]) -> Iterator[Any]:
        """Yields the collection, which this caller alone holds. `stamp` says what made its vectors.

        A Chroma client never sees what another process adds to its folder, and says nothing of
        it. So a client lives for one operation, under a lock that all processes share.
        """
        import chromadb

        settings = self._settings = self._settings or chromadb.Settings(anonymized_telemetry=False)
        with self._locked():
            try:
                with self._in_use(), ExitStack() as stack:
                    if self._path:
                        client = chromadb.PersistentClient(self._path, settings)
                        stack.enter_context(client)
                    else:
                        client = self._scratch = self._scratch or chromadb.EphemeralClient(settings)
                    yield collection_of(client, self._name, stamp)
            except (EnerosError, OSError):
                raise
            except Exception as error:
                raise StateError(
                    "Cannot use the memory's index: {error!s:.300}. Check that its folder is "
                    "writable and its disk has room. {reindex}",
                    error=error,
                    reindex=REINDEX_HINT,
                ) from error

    def drop(self) -> None:
        with self._locked(), self._in_use():
            if self._path and self._path.exists():
                shutil.rmtree(self._path)
            if self._scratch:
                self._scratch.delete_collection(self._name)
                self._scratch.close()
                self._scratch = None

    def close(self) -> None:
        if not self._path:
            self.drop()

    @contextmanager
    def _locked(self) -> Iterator[None]:
        with self._lock, explain_errors(self._path), ExitStack() as stack:
            if self._path:
                stack.enter_context(FileLock(self._path.parent / "locks" / "chroma"))
            yield

    @contextmanager
    def _in_use(self) -> Iterator[None]:
        """Marks the index as in use. Chroma's writes are not atomic, so one left so is rebuilt."""
        if not self._path:
            yield
            return
        if (mark := self._path.with_suffix(".in-use")).exists() and self._path.exists():
            shutil.rmtree(self._path)
        mark.touch()
        try:
            yield
        except EnerosError:  # ours, and so between Chroma's calls; after any other the mark stays
            mark.unlink()
            raise
        mark.unlink()


def collection_of(client: Any, name: str, stamp: Mapping[str, Any]) -> Any:
    stamp = {"format": INDEX_FORMAT, **stamp}
    collection = client.get_or_create_collection(
        name,
        embedding_function=None,
        configuration={"hnsw": {"space": "cosine", "sync_threshold": _MOST_UNSAVED}},
        metadata={**stamp, "indexed": 0},
    )
    if (version := (collection.metadata or {}).get("format", 0)) > INDEX_FORMAT:
        raise too_new_error(Text("The memory's index"), version, INDEX_FORMAT)
    if version < INDEX_FORMAT:  # the ledger has the cases, so upgrading an index is rebuilding it
        client.delete_collection(name)
        return collection_of(client, name, stamp)
    for key, wanted in stamp.items():
        if (found := (collection.metadata or {}).get(key)) != wanted:
            other = Text("If it is another site's, set [cluster] name instead.")
            raise StateError(
                "The memory's index was built with {key} = {found}, and this site has {wanted}. "
                "{mend}",
                key=key,
                found=found,
                wanted=wanted,
                mend=REINDEX_HINT + " " + other if key == "ledger" else REINDEX_HINT,
            )
    return collection
