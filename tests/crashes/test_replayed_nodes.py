"""A process can die after a node's commit and before its checkpoint. The node then runs again."""

from contextlib import contextmanager

import pytest

from eneros_llm import Agent, Message, Outcome, Pipeline

from grids import opening, operations, ring
from scripted import says

ALWAYS = "[safety]\napproval = 'always'\n"


class PowerCut(BaseException):
    pass


@contextmanager
def dying_after(site, node):
    """Nothing reaches the checkpoints from when that node has run."""
    saver, is_dead = site._host.checkpoints, []

    def put_writes(config, writes, task_id, task_path="", save=saver.put_writes):
        is_dead.extend([True] * task_path.endswith(f" {node}"))
        return unless_dead(save)(config, writes, task_id, task_path)

    def unless_dead(save):
        def saving(*given):
            if is_dead:
                raise PowerCut
            return save(*given)

        return saving

    with pytest.MonkeyPatch.context() as patch, pytest.raises(PowerCut):  # noqa: PT012
        patch.setattr(saver, "put", unless_dead(saver.put))
        patch.setattr(saver, "put_writes", put_writes)
        yield


def test_an_approval_that_was_shown_keeps_its_id(open_site):
    site = open_site(ring(), ALWAYS)
    with dying_after(site, "command_project"):
        site.act([opening(12)])
    run = site.approve(site.pending()[0].id)
    assert (run.status, operations(run), len(run.verdicts)) == ("completed", ["open switch:12"], 1)


def test_a_no_overrides_a_yes_that_was_given_in_advance(open_site):
    site = open_site(ring(), ALWAYS)
    with dying_after(site, "command_project"):
        site.act([opening(12)], approve=True)
    run = site.decline(site.pending()[0].id)
    assert (run.status, run.steps, site.pending()) == ("rejected", [], [])


@pytest.mark.parametrize(("secs", "status"), [(900, "completed"), (1e-3, "awaiting_approval")])
def test_a_yes_in_advance_lasts_as_long_as_a_permit(open_site, secs, status):
    site = open_site(ring(), f"{ALWAYS}permit_secs = {secs}")
    with dying_after(site, "command"):
        site.act([opening(12)], approve=True)
    assert [run.status for run in site.resume()] == [status]


class Warned(Message):
    margin_mw: float


class Warns(Agent):
    async def step(self, ctx):
        ctx.memory.push(len(ctx.memory.last_n(9)))
        await ctx.bus.publish(Warned(margin_mw=2))
        return Outcome(report={"window": ctx.memory.last_n(9)})


class Listens(Agent):
    subscribes = (Warned,)

    async def step(self, ctx):
        return Outcome(report={"heard": [ctx.sender, ctx.message.margin_mw]})


@pytest.mark.parametrize("node", ["a", "b"])
def test_steps_remember_once_and_hear_each_other_across_a_restart(open_site, tmp_path, node):
    flow = Pipeline("warning").stage(Warns("a")).stage(Listens("b"))
    site = open_site(ring(), state=tmp_path)
    with dying_after(site, node):
        site.run(flow)
    (site := open_site(state=tmp_path)).graph(flow)
    (run,) = site.resume()
    assert (run.reports["a"]["window"], run.reports["b"]["heard"]) == ([0], ["a", 2])
    assert site.run(flow).reports["a"]["window"] == [0, 1]


def test_a_conversation_keeps_the_reply_of_a_turn_that_had_ended(open_site):
    site = open_site(ring(), model=says("All is well."))
    with dying_after(site, "finish"):
        site.ask("How is the grid?", thread="t")
    site.ask("And now?", thread="t")
    said = site.graph("chat").get_state({"configurable": {"thread_id": "chat:t"}}).values
    assert [message.type for message in said["messages"]] == ["human", "ai", "human", "ai"]
