import asyncio

import pytest

from eneros_llm import EnerosError, NoResponderError, Outcome, Pipeline, QuotaError, ReasoningAgent
from eneros_llm.domain import Case

from actors import Does, Ping, Pong
from grids import change, opening, ring
from models import SMALL_EMBEDDER
from scripted import says

TENANTS = """
site.grid = "case9"
agent.short_term_window = 7

[tenants.east]
quotas.tool_calls_per_day = 1000

[tenants.west]
site.grid = "case6ww"
"""


@pytest.fixture
def two(open_site, tmp_path):
    """Two tenants with the same grid, in the same site's folder."""
    return [open_site(ring(), state=tmp_path, tenant=name) for name in ("east", "west")]


def refusals(site):
    return [entry.detail["quota"] for entry in site.audit() if entry.kind == "quota"]


def test_a_tenant_has_its_own_settings_over_the_sites_and_sees_no_others(open_site, tmp_path):
    seen = [
        (len(site.snapshot().table("bus")), settings.quotas.tool_calls_per_day, settings.tenants)
        for name in ("east", "west", None)
        if (settings := (site := open_site(toml=TENANTS, tenant=name))._context().settings)
        if settings.agent.short_term_window == 7
    ]
    assert seen == [(9, 1000, {}), (6, None, {}), (9, None, {})]
    assert {each.name for each in (tmp_path / ".eneros" / "tenants").iterdir()} == {"east", "west"}


@pytest.mark.parametrize(
    ("toml", "tenant", "message"),
    [
        (TENANTS, "eats", "Did you mean 'east'"),
        ("site.grid = 'case9'", "../east", "cannot name a tenant"),
        ("site.grid = 'case9'", "", "cannot name a tenant"),
        ("tenants.a.site.state = '.eneros/tenants/b'", "a", "folder of its own"),
        ("tenants.a.grid = 'case9'", None, "write grid as site.grid"),
        ("tenants.a.quotas.case = 1", None, "Did you mean 'cases'"),
        ("agents.a.postion = 'bus:1'", None, "Did you mean 'position'"),
    ],
)
def test_a_bad_tenant_is_refused_and_no_folder_is_made(open_site, tmp_path, toml, tenant, message):
    with pytest.raises(EnerosError, match=message):
        open_site(toml=toml, tenant=tenant)
    assert not (tmp_path / ".eneros").exists()


def test_tenants_share_no_grid_and_no_audit(two):
    east, west = two
    waiting = east.act([opening(0)], allow_outage=True).pending
    with pytest.raises(EnerosError, match="No approval has the id"):
        west.approve(waiting.id)
    east.approve(waiting.id)
    assert [site.call("load_flow").unserved_mw for site in two] == [3, 0]
    assert [entry.kind for entry in west.audit()] == ["opened"]
    assert west.verify_audit().intact


async def test_tenants_share_no_bus_and_no_shared_state(two):
    east, west = two
    agents = [Does("same", lambda ctx: Outcome(summary=str(ctx.shared.get("k")))) for _ in two]
    async with east.supervise(agents[0]) as easts:
        with pytest.raises(NoResponderError):
            await west.bus.request(Ping(), Pong, to="same")
        async with west.supervise(agents[1]) as wests:
            east.shared.insert("k", "secret")
            east.fault("line:1")
            await asyncio.gather(east.bus.publish(Ping(n=1)), west.bus.publish(Ping(n=2)))
    assert [agent.read for agent in agents] == [[1], [2]]
    assert [each["same"].health().summary for each in (easts, wests)] == ["secret", "None"]


@pytest.mark.real_models
def test_tenants_share_no_memory(open_site, tmp_path):
    for state in (tmp_path, None):
        east, west = (
            open_site(ring(), SMALL_EMBEDDER, state, tenant=name) for name in ("east", "west")
        )
        east.memory.store("Cable joint failed in the wet")
        west.memory.store("Bird on the busbar")
        east.run(Pipeline().stage(Does("same", lambda ctx: ctx.memory.push("secret"))))
        recall = Does("same", lambda ctx: Outcome(report={"window": ctx.memory.last_n(5)}))
        assert west.run(Pipeline().stage(recall)).reports["same"]["window"] == []
        assert [hit.summary for hit in west.memory.search("water ingress")] == [
            "Bird on the busbar"
        ]


@pytest.mark.parametrize("quota", ["[agent] max_agents", "[quotas] agents"])
async def test_agents_past_the_quota_are_refused_and_only_supervised_ones_count(open_site, quota):
    site = open_site(ring(), f"{quota.replace(' ', chr(10))} = 2")
    async with site.supervise([Does("a"), Does("b")]) as supervisor:
        with pytest.raises(QuotaError, match=rf"\{quota} = 2"):
            await supervisor.add(Does("c"))
        assert (await site.arun(Pipeline().stage(*map(Does, "xyz")))).status == "completed"
        await supervisor["a"].stop()
        await supervisor.add(Does("c"))
    assert refusals(site) == [quota]


def test_tool_calls_are_counted_across_processes_and_an_emergency_is_never_refused(
    open_site, tmp_path
):
    site, other = (open_site(ring(), "quotas.tool_calls_per_day = 2", tmp_path) for _ in range(2))
    site.call("load_flow")
    other.call("what_if_operate", elements=["switch:0"], action="open", watch=["bus:1"])
    with pytest.raises(QuotaError, match=r"\[quotas\] tool_calls_per_day = 2"):
        site.call("load_flow")
    assert "tool_calls_per_day" in site.run(Pipeline().stage("load_flow")).reasons[0]
    assert site.run("fdir", {"fault": "line:1"}).status == "completed"
    assert site.act([change("trafo:0", "tap_pos", 1)]).status == "completed"
    assert refusals(site) == ["[quotas] tool_calls_per_day"] * 2
    with site._services.ledger.transaction() as tx:
        tx.db.execute("UPDATE usage SET day = '2001-01-01'")
    assert site.call("load_flow").converged


async def test_a_refusal_is_no_crash_so_the_agent_is_still_there_tomorrow(open_site):
    site = open_site(ring(), "quotas.tool_calls_per_day = 1")
    async with site.supervise([agent := Does("a", lambda ctx: ctx.call("load_flow"))]) as team:
        for n in range(9):
            await site.bus.publish(Ping(n=n))
        await team.idle()
        health = team["a"].health()
    assert (health.state, health.restarts, health.set_aside, agent.read) == ("running", 0, 8, [0])
    assert ["tool_calls_per_day" in alarm.text for alarm in team.alarms] == [True]


def test_a_model_is_not_called_once_its_tokens_are_spent(open_site):
    model = says(("load_flow", {}), "All is well.")
    site = open_site(ring(), "quotas.model_tokens_per_day = 20\nllm.advise = true", model=model)
    run = site.run(Pipeline().stage(ReasoningAgent("mind", "Look at the flow.", ["load_flow"])))
    assert (run.status, len(model.prompts)) == ("failed", 1)
    assert "[quotas] model_tokens_per_day = 20" in run.reasons[0]
    assert site.run("fdir", {"fault": "line:1"}).status == "completed"
    assert (len(model.prompts), set(refusals(site))) == (1, {"[quotas] model_tokens_per_day"})


def test_cases_past_the_quota_are_refused_and_a_fault_is_still_healed(open_site):
    site = open_site(ring(), "quotas.cases = 1")
    kept = site.memory.record(Case(summary="first"))
    with pytest.raises(QuotaError, match=r"\[quotas\] cases = 1"):
        site.memory.record(Case(summary="second"))
    assert site.run("fdir", {"fault": "line:1"}).status == "completed"
    assert refusals(site) == ["[quotas] cases"] * 2
    site.memory.forget(kept.id)
    site.memory.record(Case(summary="third"))
