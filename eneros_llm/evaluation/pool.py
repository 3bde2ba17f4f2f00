"""The worker processes, each of which is killed if its team hangs and is then started again."""

import os
import pickle
import queue
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from eneros_llm.domain import EnerosError, InputError, ToolError
from eneros_llm.evaluation.accounting import CaseAccount
from eneros_llm.evaluation.jobs import Ended, Event, Job, Loading
from eneros_llm.evaluation.records import Record
from eneros_llm.evaluation.spending import Spending
from eneros_llm.i18n import Text

_BYTES_FOR_A_WORKER = 2 * 2**30
_LOWEST_PRIORITY = 19


class _NeedsTheFirstWorkerError(Exception):
    """A case needs a model in its process. One copy is enough, as it uses every core."""


class _Worker:
    def __init__(self, *, loads_models: bool, is_polite: bool) -> None:
        self._is_polite = is_polite
        self.lock, self._loads_models = threading.Lock(), loads_models
        self._process: subprocess.Popen[bytes] | None = None
        self._events = queue.SimpleQueue[Event | None]()
        self.is_closed = False

    def run(self, job: Job, spending: Spending) -> Record:
        account, message = CaseAccount(spending), job
        process = self._process = self._process or self._start()
        if self.is_closed:
            self.stop()
        while True:
            self._send(process, message)
            try:
                event = self._events.get(timeout=max(account.seconds_left(), 0))
            except queue.Empty:
                return self._lost(account, Text("it did not finish in its time"))
            if event is None:
                return self._lost(
                    account, Text("its process ended with {code}", code=process.wait())
                )
            if isinstance(event, Ended):
                if isinstance(event.result, EnerosError):
                    raise event.result
                return account.record(event.result)
            if isinstance(event, Loading) and event.is_local and not self._loads_models:
                self.stop()
                raise _NeedsTheFirstWorkerError
            message = account.note(event)  # type: ignore[assignment]

    def stop(self) -> None:
        if process := self._process:
            self._process = None
            process.kill()
            process.wait()
            with suppress(OSError):
                assert process.stdin
                process.stdin.close()

    def _lost(self, account: CaseAccount, why: Text) -> Record:
        self.stop()
        if self.is_closed or account.has_acted or not account.started:
            raise ToolError("A worker stopped outside the team's turn: {why}.", why=why)
        return account.record(Record(status="failed", why=why))

    def _start(self) -> subprocess.Popen[bytes]:
        # A session or group of its own, so that Ctrl-C is not taken for a failure of the team.
        flags = 0
        if sys.platform == "win32":
            flags = subprocess.CREATE_NEW_PROCESS_GROUP
            flags |= subprocess.IDLE_PRIORITY_CLASS if self._is_polite else 0
        process = subprocess.Popen(
            [sys.executable, "-P", Path(__file__).with_name("worker.py")],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,
            creationflags=flags,
        )
        if sys.platform != "win32" and self._is_polite:
            os.setpriority(os.PRIO_PROCESS, process.pid, _LOWEST_PRIORITY)
        events = self._events = queue.SimpleQueue[Event | None]()

        def listen() -> None:
            assert process.stdout
            with process.stdout, suppress(EOFError, pickle.UnpicklingError):
                while True:
                    events.put(pickle.load(process.stdout))
            events.put(None)

        threading.Thread(target=listen, daemon=True).start()
        self._send(process, sys.path)
        return process

    def _send(self, process: subprocess.Popen[bytes], message: Any) -> None:
        assert process.stdin
        with suppress(OSError, ValueError):  # it has ended, as its events will tell
            process.stdin.write(pickle.dumps(message))
            process.stdin.flush()


class Pool:
    """Runs jobs on worker processes, for as many threads as it has workers."""

    def __init__(self, size: int | None, spending: Spending, *, is_polite: bool = False) -> None:
        """Polite workers take only the time that other processes leave."""
        if size is not None and size < 1:
            raise InputError("`workers` is 1 or more, not {size}.", size=size)
        self.size, self._spending = size or _default_size(), spending
        self._workers = [
            _Worker(loads_models=not number, is_polite=is_polite) for number in range(self.size)
        ]
        self._idle = queue.LifoQueue[_Worker]()
        for worker in reversed(self._workers):
            self._idle.put(worker)
        self._needing_a_model: set[bytes] = set()

    def run(self, job: Job) -> Record:
        """Returns the job's record, whatever its team does.

        Raises:
            EnerosError: The task cannot be set up or scored.
        """
        if job.team not in self._needing_a_model:
            worker = self._idle.get()
            try:
                with worker.lock:
                    return worker.run(job, self._spending)
            except _NeedsTheFirstWorkerError:
                self._needing_a_model.add(job.team)
            finally:
                self._idle.put(worker)
        with (first := self._workers[0]).lock:
            return first.run(job, self._spending)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for worker in self._workers:
            worker.is_closed = True
            worker.stop()


def _default_size() -> int:
    from joblib import cpu_count
    from psutil import virtual_memory

    memory = int(virtual_memory().total)
    return max(min(int(cpu_count()), memory // _BYTES_FOR_A_WORKER), 1)
