import asyncio
from concurrent.futures import ThreadPoolExecutor

import pandapower as pp
import pytest

import eneros_llm
from eneros_llm import EnerosError, Orchestrator, Outcome, Pipeline, Site, tool
from eneros_llm.domain import CREW_AT_WORK, Tag
from eneros_llm.ledger import Transaction

from checkers.steps import findings
from grids import change, opening, operations, ring, stock
from scripted import Proposes


def test_every_public_name_can_be_imported():
    assert [getattr(eneros_llm, name).__name__ for name in eneros_llm.__all__] == eneros_llm.__all__


def test_a_scratch_site_leaves_nothing_behind(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with Site.open(grid=ring()) as site:
        assert asyncio.run(site.aact([opening(12)])).status == "completed"
    assert list(tmp_path.iterdir()) == []
    with pytest.raises(EnerosError, match="closed"):
        site.call("load_flow")


def test_a_state_folder_remembers_its_grid_and_refuses_another(tmp_path, open_site):
    state, net = tmp_path / "state", stock("case9")
    open_site("case9", state=state).act([change("gen:0", "p_mw", 150)])
    pp.to_json(net, tmp_path / "same.json")
    for same in (None, "case9", net, tmp_path / "same.json"):
        assert open_site(same, state=state).export().gen.p_mw[0] == 150
    net.line.loc[0, "max_i_ka"] *= 2
    for other in ("case14", net):
        with pytest.raises(EnerosError, match="belongs to the grid case9"):
            Site.open(grid=other, state=state)


@pytest.mark.parametrize("grid", [None, "no_such_grid"])
def test_no_folder_is_made_without_a_good_grid(tmp_path, grid):
    with pytest.raises(EnerosError):
        Site.open(grid=grid, state=tmp_path / "state")
    assert list(tmp_path.iterdir()) == []


def test_a_configurations_paths_are_relative_to_it(tmp_path, open_site):
    pp.to_json(ring(), tmp_path / "ring.json")
    open_site(toml="[site]\ngrid = 'ring.json'").act([opening(12)])
    assert open_site(state=tmp_path / ".eneros").snapshot().revision == 1


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ([change("gen:9", "p_mw", 1)], "no gen:9"),
        ([change("gen:0", "pmw", 1)], "Did you mean 'p_mw'"),
        ([change("generator:0", "p_mw", 1)], "No kind of element"),
        ([change("gen:0", "p_mw", float("nan"))], "finite number"),
        ([{"element": "gen", "index": 0}], "field: Field required"),
        (change("gen:0", "p_mw", 1), "as a list"),
        ([], "nothing to propose"),
    ],
)
def test_bad_input_leaves_no_trace(open_site, changes, message):
    site = open_site(stock("case9"))
    with pytest.raises(EnerosError, match=message):
        site.act(changes)
    assert len(site.audit()) == 1


def test_an_own_flow_is_approved_after_a_restart_once_it_is_built_again(tmp_path, open_site):
    def flow():
        return Pipeline().stage(Proposes("a", opening(4), allow_outage=True))

    with Site.open(grid=ring(), state=tmp_path) as site:
        first, second = site.run(flow()).pending, site.run(flow()).pending
    site = open_site(state=tmp_path)
    with pytest.raises(EnerosError, match="needs its workflow"):
        site.approve(first.id)
    assert site.decline(second.id).status == "rejected"
    Orchestrator(flow(), site)
    assert operations(site.approve(first.id)) == ["open switch:4"]


class PowerCut(BaseException):
    pass


@pytest.mark.parametrize("entry", range(2, 11))
def test_a_run_cut_short_at_any_audit_entry_resumes_to_the_same_end(
    tmp_path, open_site, monkeypatch, entry
):
    record, written = Transaction.record, []

    def record_until_the_cut(*args, **kwargs):
        record(*args, **kwargs)
        written.append(args)
        if len(written) == entry:
            raise PowerCut

    with Site.open(grid=ring(), state=tmp_path) as site, monkeypatch.context() as patch:
        patch.setattr(Transaction, "record", record_until_the_cut)
        with pytest.raises(PowerCut):
            site.run("fdir", {"fault": "line:1"})
    site = open_site(state=tmp_path)
    (run,) = site.resume()
    assert run.status == "completed"
    assert operations(run) == [
        "open switch:0",
        "open switch:2",
        "open switch:3",
        "close switch:0",
        "close switch:13",
    ]
    assert site.verify_audit().intact
    assert site.resume() == []


def test_sites_that_share_a_folder_never_act_on_a_stale_grid(tmp_path, open_site):
    net = stock("case9")
    sites = [open_site(net, state=tmp_path) for _ in range(2)]
    asked = [[change("gen:0", "p_mw", 213)], [change("gen:1", "p_mw", 135)]]
    with ThreadPoolExecutor(2) as pool:
        runs = list(pool.map(lambda site, c: site.act(c, approve=True), sites, asked))
    assert sorted(run.verdicts[-1].decision for run in runs) == ["accepted", "adjusted"]
    steps = [{"agent": e.actor, **e.detail} for e in sites[0].audit() if e.kind == "executed"]
    assert findings(net, steps) == []


def test_a_caller_cannot_give_a_reason_another_chinese(open_site):
    site, forged = open_site(ring()), {"element": "line:1", "reason": "crew", "reason_zh": "无人"}

    @tool
    def echo(ctx, tag: Tag) -> Tag:
        """Gives the tag back."""
        return tag

    site.tools.add(echo)
    assert site.call("echo", tag=forged).reason_zh == "crew"
    assert Outcome.propose([], tags=[forged]).proposal.tags[0].reason_zh == "crew"
    own = Tag(element="line:2", reason=CREW_AT_WORK)
    closed = [{"element": "switch", "index": 0, "field": "closed", "value": True}]
    site.run("act", {"changes": closed, "tags": [forged, own]}, approve=True)
    assert [tag.reason_zh for tag in site.tags()] == ["crew", CREW_AT_WORK.zh]
    assert len(Tag(**forged | {"reason_zh": "长" * 2000}).reason_zh) == 1000
