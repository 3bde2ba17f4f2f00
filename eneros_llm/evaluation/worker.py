"""The worker process, which runs the cases that it reads from its standard input."""

import logging
import os
import pickle
import queue
import sys
import threading
from typing import Any


def main() -> None:
    # A team may print or read, and must not do so on the pipes.
    given, told = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.path[:] = pickle.load(given)
    logging.disable(logging.WARNING)  # each scratch site would warn of the same grid

    from eneros_llm.domain import EnerosError, InputError, cause_of
    from eneros_llm.evaluation.case import run_case
    from eneros_llm.evaluation.files_read import FilesRead
    from eneros_llm.evaluation.jobs import Ended, Event
    from eneros_llm.evaluation.model_watch import ModelWatch
    from eneros_llm.tools.progress import watched_stages

    inbox, speaking = queue.SimpleQueue[Any](), threading.Lock()

    def listen() -> None:
        try:
            while True:
                inbox.put(pickle.load(given))
        finally:  # the evaluation has ended, or was killed
            os._exit(0)

    def tell(event: Event) -> Any:
        with speaking:
            pickle.dump(event, told)
            told.flush()
            return inbox.get()

    threading.Thread(target=listen, daemon=True).start()
    (watch := ModelWatch(tell)).install()
    job, files = inbox.get(), FilesRead()
    while True:
        watched_stages.set([])  # so that no study draws a bar over the evaluation's
        watch.begin_case(job.settings.llm)
        try:
            files.begin(job.team)
            record = run_case(job, tell)
            ended = Ended(record.model_copy(update={"files": files.end()}))
        except EnerosError as error:
            ended = Ended(InputError("{error}", error=error.args[0]))
        except Exception as error:
            said = {"team": job.label, "cause": cause_of(error)}
            ended = Ended(
                InputError(
                    "A case cannot be set up for {team}: {cause}. If the team or the task is at "
                    "fault, make it inside a function.",
                    **said,
                )
            )
        job = tell(ended)


if __name__ == "__main__":
    main()
