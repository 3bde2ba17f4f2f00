"""The Chinese of a run's words outlives checkpoints, the ledger and the bus."""

import pytest
from pydantic import BaseModel

from eneros_llm import Dag, Outcome, Pipeline, Workflow
from eneros_llm.domain import Alarm, InputError, Reported
from eneros_llm.i18n import Text, render, text_at
from eneros_llm.messaging.wire import pack, read_head, unpack

from actors import Does, Ping, proposing
from grids import change, closing, ring

ALWAYS = 'safety.approval = "always"'
TAP = change("trafo:0", "tap_pos", 1)


class Finding(BaseModel):
    summary: str = "The oil is warm."
    summary_zh: str = "油温偏高。"


def inspection():
    return (
        Dag("inspection")
        .node("look", lambda ctx: Finding())
        .node("worry", lambda ctx: Outcome.escalate(Text.pair("Send a crew.", "请派人检查。")))
        .node("loop", proposing(closing(13)))
        .node("tap", proposing(TAP))
        .node("repeat", lambda ctx: Outcome(summary=ctx.reports["look"]["summary"]))
        .edge("look", "tap")
        .edge("tap", "repeat")
    )


def test_a_paused_run_keeps_its_chinese_when_a_reopened_site_resumes_it(open_site, tmp_path):
    with open_site(ring(), ALWAYS, tmp_path / "state") as site:
        paused = site.run(inspection())
    site, heard = open_site(None, ALWAYS, tmp_path / "state"), []
    site.graph(inspection())
    run = site.approve(paused.pending.id, progress=heard.append)
    loop = next(verdict for verdict in run.verdicts if verdict.decision == "rejected").reasons[0]
    assert "closed loop" in loop
    assert not loop.zh.isascii()

    for each in (run, site._runs.result(run.id)):  # from the checkpoint, and from the ledger
        dumped = each.model_dump(mode="json")
        assert {*zip(dumped["reasons"], dumped["reasons_zh"], strict=True)} == {
            ("Send a crew.", "请派人检查。"),
            (loop, loop.zh),
        }
        assert dumped["reports"]["loop"]["reasons_zh"] == [loop.zh]
        for step in ("look", "repeat"):
            assert dumped["reports"][step]["summary"] == "The oil is warm."
            assert dumped["reports"][step]["summary_zh"] == "油温偏高。"
            assert render(each.reports[step]["summary"], "zh") == "油温偏高。"
    assert [m.summary_zh for m in heard if isinstance(m, Reported)] == ["油温偏高。"]
    summaries = text_at(site.audit(last=1)[0].detail, "summaries")
    assert (summaries.keys(), summaries["look"].zh) == ({"look", "worry", "repeat"}, "油温偏高。")


def test_words_with_no_chinese_do_not_take_that_of_the_words_before_them(open_site):
    def twice(ctx):
        if ctx.earlier:
            return Outcome.fail("I give up")
        first = Outcome.propose([closing(13)]).proposal
        return Outcome(proposal=first, summary=Text.pair("Closing.", "合闸。"), reconsider=True)

    run = open_site(ring()).run(Workflow().step("a", twice))
    assert run.reports["a"] == {
        "status": "failed",
        "summary": "I give up",
        "reasons": ["I give up"],
    }
    assert run.reasons_zh == ["I give up"]


def test_the_frameworks_own_reasons_are_in_chinese(open_site):
    run = open_site(ring()).run(Workflow().step("a", proposing(TAP), read_only=True))
    assert run.reasons_zh == ["a 是只读步骤，不能提出申请"]
    with pytest.raises(InputError) as refusal:
        Pipeline().stage()
    assert refusal.value.message_zh == "一个阶段至少要有一个智能体。"


async def test_alarms_and_health_are_in_both_languages(open_site):
    site = open_site(ring(), "agent.auto_restart = false")

    def crash(ctx):
        raise InputError(Text.pair("no data", "没有数据"))

    agents = [Does("a", crash), Does("b", lambda ctx: Outcome.of(Finding()))]
    async with site.supervise(agents) as supervisor:
        await site.bus.publish(Ping())
        await supervisor.idle()
        health = {name: each.model_dump() for name, each in supervisor.health().items()}
        with pytest.raises(InputError) as refusal:
            await supervisor["b"].resume()
    assert (health["a"]["last_error_zh"], health["b"]["summary_zh"]) == ("没有数据", "油温偏高。")
    assert refusal.value.message_zh == "b 当前状态为运行中，只有状态为已暂停时才能恢复。"
    payload, failed = pack(supervisor.alarms[0]), "已出错停运，不再重启：没有数据"
    assert unpack(payload, read_head(payload), (Alarm,)).text_zh == failed
    assert failed in [entry.detail.get("text_zh") for entry in site.audit()]
