"""The index on a Chroma server. Workers need no lock, as indexing a case twice changes nothing."""

import os
import ssl
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

from eneros_llm.config import ClusterSettings
from eneros_llm.domain import EnerosError, InputError, UnreachableError
from eneros_llm.memory.index import collection_of

TIMEOUT_SECS = 30


class ServerIndex:
    def __init__(self, settings: ClusterSettings, namespace: str) -> None:
        self._settings, self._name = settings, namespace
        self._client: Any = None

    @contextmanager
    def opened(self, stamp: Mapping[str, Any]) -> Iterator[Any]:
        with self._connected() as client:
            yield collection_of(client, self._name, stamp)

    def drop(self) -> None:
        from chromadb.errors import NotFoundError

        with self._connected() as client, suppress(NotFoundError):
            client.delete_collection(self._name)

    def close(self) -> None:
        if client := self._client:
            self._client = None
            client.close()

    @contextmanager
    def _connected(self) -> Iterator[Any]:
        url = str(self._settings.memory)
        try:
            self._client = self._client or self._connect(url)
            yield self._client
        except EnerosError:
            raise
        except Exception as error:  # Chroma's client raises its own, httpx's and plain ones
            cause = " ".join(str(error.__context__ or error).split()).rstrip(".")
            raise UnreachableError(
                "Cannot use the Chroma server at {url}: {cause:.300}. Check the server, the URL "
                "and CHROMA_TOKEN. No case is lost, as the ledger has them all.",
                url=url,
                cause=cause,
            ) from None

    def _connect(self, url: str) -> Any:
        import chromadb
        import httpx

        ca_file, token = self._settings.ca_file, os.environ.get("CHROMA_TOKEN", "").strip()
        if not (token.isascii() and token.isprintable()):  # httpx's own error would repeat it
            raise InputError("CHROMA_TOKEN holds a character that no header can. Set it anew.")
        options = chromadb.Settings(
            anonymized_telemetry=False, chroma_server_ssl_verify=str(ca_file) if ca_file else None
        )
        headers = {"Authorization": f"Bearer {token}"} if token else None
        # Chroma's client has no setting for a time-out, and makes requests as it is built.
        trusted = ssl.create_default_context(cafile=ca_file) if ca_file else True
        httpx.get(url, verify=trusted, timeout=TIMEOUT_SECS)
        client: Any = chromadb.HttpClient(url, headers=headers, settings=options)
        client._server._session.timeout = TIMEOUT_SECS  # noqa: SLF001, as there is no other way
        return client
