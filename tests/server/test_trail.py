"""Who asked for each operation, through which agent, why, and who approved."""

import json

from eneros_llm import ReasoningAgent, Team

from clients.serving import chat, command, wait_until
from clients.terminal import eneros
from grids import closing, opening, ring
from scripted import Proposes, says

OPEN = ("operate", {"elements": ["switch:12"], "action": "open"})
WORDS = "Open switch 12 because of a damaged insulator"


def trail(client, **query):
    return client.get("/api/trail", params=query).raise_for_status().json()


def answer(client, run, approve=True):
    return client.post(f"/api/approvals/{run['pending']['id']}", json={"approve": approve}).json()


def told(group):
    keys = ("agent", "approved_by", "declined_by")
    proposals = [tuple(s[key] for key in keys) for s in group["sections"] if s["is_proposal"]]
    return group["asked_by"], group["reason"], proposals


def test_a_command_names_its_asker_agent_reason_and_answer(serve, open_site):
    served = serve(open_site(ring(), model=says(OPEN)))
    ada, sam = served.client_for("ada"), served.client_for("sam", "supervisor")
    answer(sam, chat(ada, WORDS)[-1][1], approve=False)
    answer(sam, chat(ada, WORDS)[-1][1])
    sam.post("/api/runs", json=command(closing(12), reason="It is replaced"))
    direct, approved, declined, _ = trail(served.client_for("eve", "observer"))["groups"]
    assert told(declined) == ("ada", WORDS, [("emergency", None, "sam")])
    assert told(approved) == ("ada", WORDS, [("emergency", "sam", None)])
    assert told(direct) == ("sam", "It is replaced", [(None, None, None)])
    assert [each["has_steps"] for each in (direct, approved, declined)] == [True, True, False]
    shown = [
        [
            e["kind"]
            for section in group["sections"]
            for e in section["entries"]
            if not e["is_implied"]
        ]
        for group in (approved, declined)
    ]
    assert shown == [["executed"], ["verdict"]]
    assert trail(ada, search="ada sam insulator executed")["groups"] == [approved]


def test_a_workflow_that_chat_starts_is_the_askers_and_not_the_approvers(serve, open_site):
    served = serve(site := open_site(ring(), model=says(("start_workflow", {"name": "fdir"}))))
    site.fault("line:1")
    turn = chat(ada := served.client_for("ada"), "run fdir, the hospital is off")[-1][1]
    answer(served.client_for("sam", "supervisor"), turn)
    healing, asking = trail(ada, search="hospital ada")["groups"]
    assert (healing["workflow"], healing["parent"], asking["run"]) == (
        "fdir",
        turn["id"],
        turn["id"],
    )
    assert told(healing)[:2] == told(asking)[:2] == ("ada", "run fdir, the hospital is off")
    assert asking["sections"][1]["approved_by"] == healing["start_approved_by"] == "sam"
    assert trail(ada, search="故障自愈")["groups"] == [healing]


def test_a_teams_proposal_keeps_the_operators_words(serve, open_site):
    model = says(("delegate", {"agent": "field", "task": "Split the ring"}), "Done.")
    site = open_site(ring(), model=model)
    (field := Proposes("field", opening(12))).role = "Switches."
    site.agents.use_for_chat(Team(ReasoningAgent("lead", "Lead."), [field]))
    ada = serve(site).client_for("ada")
    chat(ada, "The farmer reports sparks")
    (group,) = trail(ada, search="farmer")["groups"]
    assert told(group) == ("ada", "The farmer reports sparks", [("field", None, None)])


def test_a_supervised_agent_is_named_as_one(serve, open_site):
    site = open_site(ring())
    owner = serve(site, agents=True).owner
    site.fault("line:1")
    healing = wait_until(lambda: trail(owner, search="fdir completed")["groups"])[-1]
    assert (healing["asked_by"], healing["asker_is_agent"]) == ("emergency", True)
    assert all(each["reason_zh"] for each in healing["sections"] if each["is_proposal"])


def test_routine_is_left_out_and_a_questions_words_are_not_kept(serve, open_site):
    site = open_site(ring(), model=says(("load_flow", {}), "It is well."))
    owner = serve(site).owner
    operated = site.act([opening(12)])
    chat(owner, "Is my zeppelin safe?")
    with site.internals.services.ledger.transaction() as tx:
        for _ in range(40):
            tx.record("measured", "replay", None, at="2020-01-01T00:00")
            tx.record("estimated", "scada", None, readings=9, suspect=[])
    usual, whole = trail(owner), trail(owner, everything=True)
    assert (usual["groups"][0]["run"], usual["older"], usual["routine"]) == (operated.id, 0, 81)
    assert (len(whole["groups"]), whole["older"], whole["routine"]) == (25, 58, 0)
    assert "zeppelin" not in json.dumps([entry.detail for entry in site.audit()])


def test_a_bad_search_is_refused_in_both_languages(serve, open_site):
    refusal = serve(open_site(ring())).owner.get("/api/trail", params={"search": "?"})
    assert (refusal.status_code, "line:161" in refusal.json()["detail_zh"]) == (422, True)


def test_the_terminal_tells_the_same(serve, open_site, tmp_path, monkeypatch):
    monkeypatch.setenv("COLUMNS", "250")
    served = serve(site := open_site(ring(), state=tmp_path, model=says(OPEN)))
    answer(served.client_for("sam"), chat(served.client_for("ada"), WORDS)[-1][1])
    site.tag("switch:11", "inspection")
    found = eneros(f"audit --state {tmp_path} --search insulator --last 2")
    assert f'asked by ada; through emergency; approved by sam; reason: "{WORDS}"' in found
    assert "inspection" not in found
    assert "申请人 ada" in eneros(f"audit --state {tmp_path} --element line:6 --language zh")
    assert eneros(f"audit --state {tmp_path} --until 2020-01-01 --json") == []
