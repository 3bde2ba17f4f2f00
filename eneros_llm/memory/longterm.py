"""Long-term memory: cases kept in the ledger, and found by meaning."""

import hashlib
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from eneros_llm.concurrency import no_heartbeat, on_worker_sync
from eneros_llm.config import Settings
from eneros_llm.domain import Case, Hit, InputError, checked, validated
from eneros_llm.i18n import Text
from eneros_llm.ledger import Ledger
from eneros_llm.memory.chroma_server import ServerIndex
from eneros_llm.memory.embedder import Vectors, embedder
from eneros_llm.memory.files import read_folder
from eneros_llm.memory.index import REINDEX_HINT, FolderIndex
from eneros_llm.memory.stuck_switch_notes import mentions_stuck_switch
from eneros_llm.quotas import Meter

MAX_HITS = 1000
_PASSAGE_CHARACTERS = 400
"""The embedders read about this much of a text, and cut off the rest."""
_BATCH_SIZE = 500


class Memory:
    """A site's long-term memory. The ledger holds the cases, and Chroma indexes them."""

    def __init__(
        self,
        ledger: Ledger,
        meter: Meter,
        settings: Settings,
        state: Path | None,
        home: Path,
        namespace: str,
    ) -> None:
        self._meter = meter
        self._ledger, self._vector_dim = ledger, settings.agent.vector_dim
        self._folder = settings.memory.folder and home / settings.memory.folder.expanduser()
        name = settings.memory.embedder
        self.embedder = embedder(str(home / name) if (home / name).is_dir() else name)
        stamp = {"embedder": self.embedder.name, "vector_dim": self._vector_dim}
        self._index = (
            FolderIndex(state, stamp)
            if not settings.cluster.memory
            else ServerIndex(settings.cluster, namespace, stamp | {"ledger": _ledger_hash(ledger)})
        )

    @checked
    def store(
        self, summary: str, *, kind: str = "case", agent: str | None = None, **metadata: Any
    ) -> Case:
        """Keep a text, as everyone's or as one agent's. `search` filters on the other arguments."""
        given = {"summary": summary, "kind": kind, "agent": agent, "metadata": metadata}
        return on_worker_sync(partial(self._store, validated(Case, given, Text("Case"))))

    def _store(self, case: Case) -> Case:
        # Whatever is wrong with the embedder or the index shows before anything is kept.
        self._ledger.check_files()
        texts = tuple(_passages(case.summary)) or ("",)
        vectors = self._embed(texts)
        with self._index.opened() as collection:
            self._catch_up(collection)
            case = self.record(case, warns=mentions_stuck_switch(self.embedder, vectors))
            self._catch_up(collection, {texts: vectors})
        return case

    @checked
    def search(
        self, query: str, k: int = 5, *, agent: str | None = None, **equal: Any
    ) -> list[Hit]:
        """Find the `k` nearest cases, best first, whose `kind` or metadata equal the keywords.

        With `agent`, only that agent's cases and everyone's are searched.
        """
        if not query.strip():
            raise InputError("Say in words what to search for.")
        if not 1 <= k <= MAX_HITS:
            raise InputError("Ask for 1 to {most} hits, not {k!r:.20}.", most=MAX_HITS, k=k)
        if not all(isinstance(value, str | int | float) for value in equal.values()):
            raise InputError("A filter takes a text, a number or a flag, as in kind='procedure'.")
        tests: list[dict[str, Any]] = [{_field(key): value} for key, value in equal.items()]
        tests += [{"agent": {"$in": [agent, ""]}}] if agent else []
        where = {"$and": tests} if len(tests) > 1 else next(iter(tests), None)
        return on_worker_sync(partial(self._search, query, k, where))

    def _search(self, query: str, k: int, where: Any) -> list[Hit]:
        self._read_files()
        with self._ledger.transaction(write=False) as tx:
            if tx.memories.is_empty():
                return []
        vector = self._embed([query])
        with self._index.opened() as collection:
            self._catch_up(collection)
            return self._nearest(collection, vector, k, where)

    @checked
    def forget(self, id: int) -> None:
        """Remove a case. An unknown id, or that of a case read from a file, is an InputError."""
        with self._ledger.transaction() as tx:
            case = next(iter(tx.memories.with_ids([id])), None)
            if not case:
                raise InputError("No case has the id {id!r:.20}. A search shows ids.", id=id)
            if case.source and case.source.startswith("file:"):
                file = case.source.removeprefix("file:")
                raise InputError(
                    "Case {id} is read from {file}. Delete that file.", id=id, file=file
                )
            tx.memories.remove(id)

    def reindex(self) -> int:
        """Build the index again from the ledger, and return how many cases it holds."""
        self._embed([""])
        self._read_files()
        self._index.drop()
        with self._index.opened() as collection:
            return self._catch_up(collection)

    # These never load a model, so an emergency can use them.

    def record(self, case: Case, *, warns: bool = False) -> Case:
        """Keep a case, and leave its indexing to the next search."""
        return self._meter.store_case(case, warns=warns)

    def warnings(self) -> list[Case]:
        """Return the cases that tell of a switch failing to move."""
        with self._ledger.transaction(write=False) as tx:
            return tx.memories.warnings()

    def latest(self, most: int) -> list[Case]:
        """Return the newest of everyone's cases, oldest first, less those read from files."""
        with self._ledger.transaction(write=False) as tx:
            return [case for case in tx.memories.latest_stored(most) if not case.agent]

    def confirm_phrasing(self, request: str, call: dict[str, Any]) -> None:
        with self._ledger.transaction() as tx:
            tx.memories.put_phrasing(request, call)

    def phrasings(self) -> dict[str, dict[str, Any]]:
        """Return the latest requests whose read-back was approved, each with its tool call."""
        with self._ledger.transaction(write=False) as tx:
            return tx.memories.phrasings()

    def close(self) -> None:
        self._index.close()

    def _embed(self, texts: Sequence[str]) -> Vectors:
        with no_heartbeat():  # the first call loads the model, and may download it
            vectors = self.embedder.embed(texts)
        if (found := vectors.shape[1]) != self._vector_dim:
            raise InputError(
                "The embedder {name} gives {found} dimensions, and [agent] vector_dim is "
                "{vector_dim}. Set it to {found}. {reindex}",
                name=self.embedder.name,
                found=found,
                vector_dim=self._vector_dim,
                reindex=REINDEX_HINT,
            )
        return vectors

    def _read_files(self) -> None:
        files = read_folder(self._folder) if self._folder else {}
        with self._ledger.transaction() as tx:
            for kept in tx.memories.from_files():
                if files.get(str(kept.source)) != kept.model_copy(update={"id": 0}):
                    tx.memories.remove(kept.id)
            for case in files.values():
                tx.memories.add(case)

    def _catch_up(
        self, collection: Any, embedded: Mapping[tuple[str, ...], Vectors] | None = None
    ) -> int:
        """Index what any process has stored since the index was last brought up to date."""
        with self._ledger.transaction(write=False) as tx:
            newest = tx.memories.newest_up_to(indexed := collection.metadata["indexed"])
        if (sound := newest.id if newest and _is_indexed(collection, newest) else 0) < indexed:
            # The rest has been forgotten, or is from another ledger or a later state of this one.
            collection.delete(
                where={"$and": [{"case": {"$gt": sound}}, {"case": {"$lte": indexed}}]}
            )
            collection.modify(metadata={**collection.metadata, "indexed": sound})
        with self._ledger.transaction(write=False) as tx:
            cases = tx.memories.after(sound)
        passages = (
            (case, f"{case.id}.{number}", text)
            for case in cases
            for number, text in enumerate(_passages(case.summary))
        )
        while batch := list(islice(passages, _BATCH_SIZE)):
            owners, ids, texts = zip(*batch, strict=True)
            vectors = embedded[texts] if embedded and texts in embedded else self._embed(texts)
            collection.upsert(list(ids), vectors, metadatas=list(map(_fields, owners)))
        if cases:
            collection.modify(metadata={**collection.metadata, "indexed": cases[-1].id})
        return len(cases)

    def _nearest(self, collection: Any, vector: Vectors, k: int, where: Any) -> list[Hit]:
        asked = 2 * k
        while True:
            found = collection.query(vector, n_results=asked, where=where, include=["distances"])
            scores: dict[int, float] = {}
            for passage, distance in zip(found["ids"][0], found["distances"][0], strict=True):
                scores.setdefault(int(passage.partition(".")[0]), 1 - distance)
            with self._ledger.transaction(write=False) as tx:
                cases = tx.memories.with_ids(scores)
            if forgotten := scores.keys() - {case.id for case in cases}:
                collection.delete(where={"case": {"$in": sorted(forgotten)}})
            if len(cases) >= k or len(found["ids"][0]) < asked:
                hits = [Hit(**dict(case), score=scores[case.id]) for case in cases]
                return sorted(hits, key=lambda hit: -hit.score)[:k]
            asked *= 4


def _ledger_hash(ledger: Ledger) -> str:
    """Returns the hash that tells this ledger from others, where an index's ids mean nothing."""
    with ledger.transaction(write=False) as tx:
        return tx.entries(until=1)[0].hash


def _is_indexed(collection: Any, case: Case) -> bool:
    found = collection.get(ids=[f"{case.id}.0"], include=["metadatas"])["metadatas"]
    return [each.get("digest") for each in found] == [_digest(case)]


def _digest(case: Case) -> str:
    return hashlib.sha256(case.model_dump_json().encode()).hexdigest()[:16]


def _passages(text: str) -> Iterator[str]:
    for paragraph in text.split("\n\n"):
        yield from textwrap.wrap(paragraph, _PASSAGE_CHARACTERS)


def _field(key: str) -> str:
    return key if key == "kind" else f"metadata.{key}"


def _fields(case: Case) -> Mapping[str, Any]:
    own = {_field(key): value for key, value in case.metadata.items()}
    own["digest"] = _digest(case)
    return {**own, "case": case.id, "kind": case.kind, "agent": case.agent or ""}
