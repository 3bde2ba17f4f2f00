"""Long-term memory: cases kept in the ledger, and found by meaning."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from functools import cached_property, partial
from itertools import islice
from pathlib import Path
from typing import Any

from eneros_llm.concurrency import on_worker_sync
from eneros_llm.config import Settings
from eneros_llm.domain import Case, Hit, InputError, checked, validated
from eneros_llm.i18n import Text
from eneros_llm.ledger import Ledger
from eneros_llm.memory.chroma_server import ServerIndex
from eneros_llm.memory.embedder import Role, Vectors, embedder
from eneros_llm.memory.files import read_folder
from eneros_llm.memory.index import REINDEX_HINT, FolderIndex
from eneros_llm.memory.stuck_switch_notes import mentions_stuck_switch
from eneros_llm.quotas import Meter

MAX_HITS = 1000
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
        self._settings = settings.memory
        self._stamp = {"embedder": self.embedder.name, "vector_dim": self._vector_dim}
        self._index: FolderIndex | ServerIndex = FolderIndex(state)
        if settings.cluster.memory:
            self._stamp["ledger"] = _ledger_hash(ledger)
            self._index = ServerIndex(settings.cluster, namespace)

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
        texts = tuple(self._passages(case))
        vectors = self._embed(texts, self._as_passage)
        warns = mentions_stuck_switch(self.embedder, vectors, self._as_passage)
        with self._opened() as collection:
            self._catch_up(collection)
            case = self.record(case, warns=warns)
            self._catch_up(collection, {texts: vectors})
        return case

    @checked
    def search(
        self, query: str, k: int = 5, *, agent: str | None = None, **equal: Any
    ) -> list[Hit]:
        """Find the `k` nearest cases, best first, whose `kind` or metadata equal the keywords.

        With `agent`, only that agent's cases and everyone's are searched, and if there are none no
        model is loaded. A long query is read in passages, and a case scores by the nearest of them.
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
        return on_worker_sync(partial(self._search, query, k, agent, where))

    def _search(self, query: str, k: int, agent: str | None, where: Any) -> list[Hit]:
        self._read_files()
        with self._ledger.transaction(write=False) as tx:
            if not tx.memories.has_any_for(agent):
                return []
        role = self.embedder.role("query", self._settings.query_prompt)
        vectors = self._embed([*dict.fromkeys(self.embedder.split(query, role))] or [query], role)
        with self._opened() as collection:
            self._catch_up(collection)
            hits = [hit for each in vectors for hit in self._nearest(collection, each, k, where)]
        best: dict[int, Hit] = {}
        for hit in sorted(hits, key=lambda hit: -hit.score):
            best.setdefault(hit.id, hit)
        return [*best.values()][:k]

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
        self._embed([""], self._as_passage)
        self._read_files()
        self._index.drop()
        with self._opened() as collection:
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

    @cached_property
    def _as_passage(self) -> Role:
        return self.embedder.role("document", self._settings.passage_prompt)

    def _opened(self) -> AbstractContextManager[Any]:
        # The query's prompt is left out, as it shapes no vector that is kept.
        return self._index.opened(self._stamp | {"passage_prompt": repr(self._as_passage.prompt)})

    def _passages(self, case: Case) -> Iterator[str]:
        for paragraph in case.summary.split("\n\n"):
            yield from self.embedder.split(paragraph, self._as_passage)

    def _embed(self, texts: Sequence[str], role: Role) -> Vectors:
        vectors = self.embedder.embed(texts, role)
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
        with self._ledger.transaction(write=False) as tx:
            if {kept.source: _without_id(kept) for kept in tx.memories.from_files()} == files:
                return  # so that a search seldom waits for the ledger's writers
        with self._ledger.transaction() as tx:
            for kept in tx.memories.from_files():
                if files.get(str(kept.source)) != _without_id(kept):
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
            for number, text in enumerate(self._passages(case))
        )
        while batch := list(islice(passages, _BATCH_SIZE)):
            owners, ids, texts = zip(*batch, strict=True)
            if (vectors := (embedded or {}).get(texts)) is None:
                vectors = self._embed(texts, self._as_passage)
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
                return [Hit(**dict(case), score=scores[case.id]) for case in cases]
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


def _without_id(case: Case) -> Case:
    return case.model_copy(update={"id": 0})


def _field(key: str) -> str:
    return key if key == "kind" else f"metadata.{key}"


def _fields(case: Case) -> Mapping[str, Any]:
    own = {_field(key): value for key, value in case.metadata.items()}
    own["digest"] = _digest(case)
    return {**own, "case": case.id, "kind": case.kind, "agent": case.agent or ""}
