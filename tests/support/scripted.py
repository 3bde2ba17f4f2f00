"""Agents that do as they are told."""

from eneros_llm import Agent, Outcome


class Proposes(Agent):
    authority = "operator"

    def __init__(self, name, *changes, allow_outage=False, **options):
        super().__init__(name, **options)
        self.changes, self.allow_outage = changes, allow_outage

    async def step(self, ctx):
        return Outcome.propose(self.changes, allow_outage=self.allow_outage)


class Notes(Agent):
    """Writes its name in a log each time it runs."""

    def __init__(self, name, log):
        super().__init__(name)
        self.log = log

    async def step(self, ctx):
        self.log.append(self.name)
        return Outcome(report={"saw": sorted(ctx.reports)})


class Crashes(Agent):
    async def step(self, ctx):
        raise RuntimeError("sensor unplugged")
