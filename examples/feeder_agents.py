"""An agent on each feeder of mv_oberrhein. After a fault, one asks its neighbours for help.

python examples/feeder_agents.py
"""

import asyncio
import math

from eneros_llm import Agent, AgentContext, Message, Outcome, Site, Tripped


class HowMuchSpare(Message):
    pass


class Spare(Message):
    mw: float
    head_switch: int


class FeederAgent(Agent):
    authority = "operator"
    subscribes = (Tripped, HowMuchSpare)

    async def step(self, ctx: AgentContext) -> Outcome:
        if isinstance(ctx.message, HowMuchSpare):
            ctx.reply(self.spare(ctx))
            return Outcome()
        if not any(self.name in ctx.responsible_for(each) for each in ctx.message.breakers):
            return Outcome()
        neighbours = ctx.neighbours(across_ties=True)
        offers = await ctx.bus.request_all(HowMuchSpare(), Spare, to=neighbours)
        for name, offer in offers.items():
            print(f"{self.name} hears that {name} has {offer.mw:.1f} MW spare")
        if not offers:
            return Outcome.escalate("No neighbour has answered.")
        # This oversteps on purpose: the switch is the neighbour's, so the gate will refuse.
        switch = max(offers.values(), key=lambda offer: offer.mw).head_switch
        return Outcome.propose(
            [{"element": "switch", "index": switch, "field": "closed", "value": False}]
        )

    def spare(self, ctx: AgentContext) -> Spare:
        """What the line at the feeder's head could carry beyond its present load."""
        grid, head = ctx.snapshot, int(self.position.removeprefix("line:"))
        line, loading = grid.table("line").loc[head], grid.flow.table("line").loading_percent[head]
        rated_mw = math.sqrt(3) * grid.table("bus").vn_kv[line.from_bus] * line.max_i_ka
        switches = grid.table("switch").query(f"et == 'l' and element == {head}")
        spare_mw = rated_mw * (1 - loading / 100) if grid.is_live(self.position) else 0
        return Spare(mw=spare_mw, head_switch=switches.index[0])


async def main() -> None:
    with Site.open(grid="mv_oberrhein") as site:
        async with site.supervise(site.agent_per("feeder", FeederAgent)) as supervisor:
            print("On duty:", ", ".join(agent.name for agent in supervisor))
            print("Tripped:", *site.fault("line:161"))
            await supervisor.idle()
            for agent in supervisor:
                if run := agent.last_run:
                    print(f"{agent.name}'s proposal was {run.status}: {run.reasons[0]}")
        healed = await site.arun("fdir")
        print(f"fdir {healed.status}: {site.call('load_flow').summary}")


if __name__ == "__main__":
    asyncio.run(main())
