"""What a server needs of a site beyond `Site`: visitors, commands with a key, and past runs."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from pydantic import BaseModel

from eneros_llm.agents import Agent, proposer_of
from eneros_llm.concurrency import current_caller, holding, open_folder
from eneros_llm.domain import AuditEntry, ConflictError, InputError, Proposer, Run
from eneros_llm.ledger import Keyed, KeyRecord, current_command
from eneros_llm.orchestration import Progress
from eneros_llm.site.site import Site

_ALARMS = 100


class ServerAccess:
    def __init__(self, site: Site) -> None:
        self.site, self._services, self._runs = site, site._services, site._runs

    @contextmanager
    def receiving(self, visitor: Proposer) -> Iterator[None]:
        """Inside it, and in no other task or thread, the site works for the visitor.

        The gate holds each run to their authority, the audit names them, and their input can
        name only files in the data folder.
        """
        folder = self._services.settings.data.folder
        with holding(current_caller, visitor), holding(open_folder, folder):
            yield

    def start(self, workflow: str, given: Mapping[str, Any]) -> Run:
        """`Site.run`, with the checks of `Site.act` for a command."""
        self._services.operator()
        if workflow == "act":
            self.site._well_formed(given.get("changes", ()))
        return self.site.run(workflow, given)

    def once(
        self, command: Keyed, work: Callable[[], BaseModel], progress: Progress | None = None
    ) -> bytes:
        """The result of `work` as JSON or, if the command has come before, its first result.

        A command that is refused before it has any effect leaves its key unused.
        """
        with self._services.checkpoints.driving(f"command:{command.key}"):
            if not (receipt := self._receipt(command)):
                with holding(current_command, command):
                    result = work()
            elif receipt.answer:
                return receipt.answer
            else:
                result = self._finish(receipt.entry, progress)
            answer = result.model_dump_json().encode()
            with self._services.ledger.transaction() as tx:
                tx.receipts.end(command.key, answer)
            return answer

    def answered(self, command: Keyed) -> bytes | None:
        """Its first result, if it has come before and has ended."""
        return receipt.answer if (receipt := self._receipt(command)) else None

    def _receipt(self, command: Keyed) -> KeyRecord | None:
        with self._services.ledger.transaction(write=False) as tx:
            receipt = tx.receipts.get(command.key)
        if receipt and receipt.digest != command.digest:
            raise reused_key()
        return receipt

    def _finish(self, entry: int, progress: Progress | None) -> Run:
        """A command that began and never ended, as its process died or its disk was full."""
        (first,) = self.entries(entry - 1, entry)
        if not first.run:
            raise ConflictError(
                f"That command was carried out, as entry {entry} of the audit, and its answer "
                "was lost. Do not send it again."
            )
        return self._runs.finish(first.run, progress)

    def result(self, run: str) -> Run:
        return self._runs.result(run)

    def check_files(self) -> None:
        """Raises a StateError if the state folder is not the one that was opened."""
        self._services.ledger.check_files()
        self._services.checkpoints.check_files()

    def latest_entry(self) -> int:
        return self.site.audit(last=1)[0].seq

    def entries(self, after: int, until: int) -> list[AuditEntry]:
        with self._services.ledger.transaction(write=False) as tx:
            return tx.entries(after=after, until=until)

    def alarms(self) -> list[AuditEntry]:
        """The latest, from any process's agents."""
        with self._services.ledger.transaction(write=False) as tx:
            return tx.entries(last=_ALARMS, kinds=["alarm"])

    def appointed(self, agent: Agent) -> Proposer:
        """An agent as the gate knows it."""
        return self._services.appointed(proposer_of(agent))


def reused_key() -> InputError:
    return InputError("That Idempotency-Key came with another command. Use a new key for each.")
