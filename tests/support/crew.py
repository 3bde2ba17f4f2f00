"""Worker processes on one served site, with agents whose every command can be told apart."""

import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

from eneros_llm import Agent, Message, Outcome


class Order(Message):
    n: int


def setpoint_of(n):
    """Small, safe and different for each order."""
    return round(n / 10_000, 4)


class Setter(Agent):
    """Sets its battery's reactive power to an order's own figure, whatever it is now."""

    authority, subscribes = "operator", (Order,)

    def __init__(self, store, through=None):
        """`through` names a workflow of `llm_crew`, whose models then propose the change."""
        super().__init__(f"setter-{store}")
        self.store, self.through = store, through

    async def step(self, ctx):
        value = setpoint_of(ctx.message.n)
        change = {"element": "storage", "index": self.store, "field": "q_mvar", "value": value}
        if self.through:
            return Outcome.start(self.through, {"request": json.dumps(change)})
        return Outcome.propose([change])


class Cycle(Agent):
    interval, authority = 3.0, "supervisor"

    async def step(self, ctx):
        return Outcome.start("operations")


def holders(site):
    """Each lease's worker, by the id of its process."""
    query = "SELECT name, process FROM leases JOIN workers ON worker = id"
    return {name: int(at.rpartition(":")[2]) for name, at in site._services.leases._run(query)}


class Worker:
    """`eneros up`, on a configuration whose `agents` module can import this one."""

    def __init__(self, config, log, program=("-m", "eneros_llm", "up", "--config")):
        self.config, self.log, self.program = config, log, program
        self.start()

    def start(self):
        path = os.pathsep.join([str(Path(__file__).parent), *sys.path])
        command = [sys.executable, "-u", *self.program, self.config]
        with self.log.open("a") as out:
            self.logs_from = out.tell()
            self.process = subprocess.Popen(
                command, stdout=out, stderr=out, env=os.environ | {"PYTHONPATH": path}
            )

    def start_again_if_it_never_came_up(self):
        """As a service manager would. Only an outage may stop a worker, and only as it starts."""
        if self.process.poll() is not None:
            said = self.log.read_bytes()[self.logs_from :].decode()
            assert "agents are up" not in said, said[-4000:]
            assert re.search("Error: (Cannot reach the ledger|This worker's lease)", said), said
            self.start()

    def kill(self):
        self.process.kill()
        self.process.wait()

    def freeze(self):
        self.process.send_signal(signal.SIGSTOP)

    def thaw(self):
        self.process.send_signal(signal.SIGCONT)

    def stop(self):
        self.process.terminate()
        return self.process.wait(90)
