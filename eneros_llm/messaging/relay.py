"""What the bus needs of a service that carries its messages between processes."""

from collections.abc import Awaitable, Callable, Generator, Iterable, Mapping, Sequence
from typing import Protocol, TypeVar

from eneros_llm.domain import Message
from eneros_llm.messaging.mailbox import Envelope, Mailbox
from eneros_llm.messaging.requests import Request

Addressees = str | Iterable[str] | None
T = TypeVar("T")


class StudyQueue(Protocol):
    """A queue of studies' parts, shared by the processes that name the same `edition`."""

    def share(
        self,
        edition: str,
        brief: bytes,
        parts: Sequence[bytes],
        solve: Callable[[int], T],
        read: Callable[[bytes], T],
    ) -> Generator[tuple[int, T], None, None]:
        """Yields each part's number and result once, whether solved here or by a worker."""

    async def serve(self, edition: str, solve: Callable[[bytes, bytes], Awaitable[bytes]]) -> None:
        """Answers each part that it gets, given with its brief, until it is cancelled."""


class Relay(Protocol):
    @property
    def studies(self) -> StudyQueue: ...

    async def enrol(self, agents: Mapping[str, tuple[type[Message], ...]]) -> None:
        """Starts to keep mail for these agents, whether or not they are running."""

    async def host(self, boxes: list[Mailbox]) -> None:
        """Delivers these mailboxes' mail here, at once or when the service is back."""

    async def end_hosting(self) -> None:
        """Stops delivering mail here. Call it on the loop that `host` was called on."""

    def release(self, box: Mailbox) -> None: ...

    def listen(self) -> None:
        """Makes subscriptions here get what other processes publish."""

    async def send(
        self, envelope: Envelope, to: Addressees, key: str | None
    ) -> tuple[int, tuple[str, ...]]:
        """Returns how many agents' mailboxes have stored the envelope, and whose were full."""

    def post(self, envelope: Envelope) -> None:
        """Sends to the agents of other processes, without waiting."""

    async def remote_readers(self, envelope: Envelope, to: Addressees) -> list[str]: ...

    def ask(self, name: str, envelope: Envelope, request: Request) -> None: ...

    def close(self) -> None: ...
