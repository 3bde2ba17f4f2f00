import asyncio
import random
from collections import Counter
from contextlib import suppress

import pytest

from eneros_llm import Clock, EnerosError, Outcome

from actors import Does, Ping, is_accounted_for
from grids import change, ring_with_plant

SETTINGS = """
[agent]
workers = 1
message_queue_size = 8
heartbeat_timeout_secs = 0.3
max_restarts = 1000
"""


def misbehaving(name, seed):
    """What it does with a message is drawn from the seed, the message and the attempt."""
    attempts = Counter()

    async def deed(ctx):
        n = ctx.message.n
        attempts[n] += 1
        draw = random.Random(f"{seed} {name} {n} {attempts[n]}").random()
        if draw < 0.08 or n == 13:
            raise RuntimeError("chaos")
        if draw < 0.1:
            with suppress(asyncio.CancelledError):
                await asyncio.sleep(60)
            return Outcome.propose([change("sgen:0", "q_mvar", 1)])
        if draw < 0.3:
            ctx.call("contingency_analysis")
        if draw > 0.95:  # each command has a value of its own, by which the audit is searched
            return Outcome.propose([change("sgen:0", "p_mw", command_of(name, n))])
        return Outcome()

    return deed


def command_of(name, n):
    return round(int(name) / 10 + n / 10_000, 4)


@pytest.mark.parametrize("seed", [1, 2])
async def test_no_message_is_lost_unaccounted_and_no_command_executes_twice(open_site, seed):
    site, dice = (
        open_site(ring_with_plant(), SETTINGS, clock=Clock(speed=1000)),
        random.Random(seed),
    )
    agents = [
        Does(str(n), misbehaving(str(n), seed), priority=priority, authority="operator")
        for n, priority in enumerate([20, 20, 40, 60, 70, 100])
    ]
    sent, orders = range(80), []
    async with site.supervise(agents) as supervisor:
        for n in sent:
            receipt = await site.bus.publish(Ping(n=n))
            assert receipt.accepted + len(receipt.set_aside) == len(agents)
            order = dice.choice(["pause", "resume", "resume", "resume", "restart"])
            orders.append(asyncio.create_task(getattr(dice.choice([*supervisor]), order)()))
            await asyncio.sleep(dice.uniform(0, 0.06))
        refusals = await asyncio.gather(*orders, return_exceptions=True)
    assert {type(each) for each in refusals if not isinstance(each, EnerosError)} == {type(None)}

    health, audit = supervisor.health(), site.audit()
    executed = [entry for entry in audit if entry.kind == "executed"]
    commands = [
        (e.actor, e.detail["changes"][0]["field"], e.detail["changes"][0]["value"])
        for e in executed
    ]
    for agent in agents:
        set_aside = [each.message.n for each in site.bus.undelivered if each.to == agent.name]
        assert {*agent.read, *set_aside} == set(sent)
        assert len(set_aside) == len(set(set_aside)) == health[agent.name].set_aside
        assert health[agent.name].handled == len(set(sent) - set(set_aside))
        assert is_accounted_for(health[agent.name])
    assert len(commands) == len(set(commands)) > 2
    assert {field for _, field, _ in commands} == {"p_mw"}, "a hung step's late proposal was taken"
    assert site.snapshot().revision == len(commands)
    assert site.verify_audit().intact
    assert sum(each.restarts for each in health.values()) > 20
    assert sum(each.preemptions for each in health.values()) > 0
