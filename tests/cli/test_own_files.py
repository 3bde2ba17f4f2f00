"""What the terminal says of slips in a site's own files."""

from pathlib import Path

import pytest

from clients.terminal import eneros

FLOW = """from eneros_llm import Branch, Condition, Outcome, Workflow
def check(ctx):
    {}
flow = Workflow("mine").step("check", check)
flow.branch(Condition.on("check.failed"), Branch.then("look", "load_flow"))
"""


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("eneros.toml").write_text("[site]\ngrid = 'case9'\nworkflows = ['flow.py']")
    Path("flow.py").write_text(FLOW.format("return Outcome()"))


def test_a_forgotten_return_is_remarked_on():
    assert "Returned None" not in eneros("run mine")
    Path("flow.py").write_text(FLOW.format("Outcome.fail('forgotten')"))
    assert "Returned None" in eneros("run mine")


def test_a_failure_that_a_branch_took_up_is_told_as_past_with_its_line():
    Path("flow.py").write_text(FLOW.format("ctx.snapshot.table('gen').q_max"))
    *_, closing, why = eneros("run mine").splitlines()
    assert closing == "Completed."
    assert why.startswith("  Earlier, check failed and a branch took over: check raised: Attr")
    assert why.endswith("(flow.py, line 3)")


def test_importing_a_file_beside_it_names_the_mend():
    Path("beside.py").touch()
    Path("flow.py").write_text("import beside")
    assert "PYTHONPATH" in eneros("run mine", 2)
    Path("flow.py").write_text("import nowhere")
    assert "PYTHONPATH" not in eneros("run mine", 2)


@pytest.mark.parametrize(
    ("value", "mend"), [("'flow.py'", "in square brackets"), ("[flow.py]", "Put text in quotes")]
)
def test_a_list_that_is_mistyped_names_the_mend(value, mend):
    Path("eneros.toml").write_text(f"[site]\ngrid = 'case9'\nworkflows = {value}")
    assert mend in eneros("run mine", 2)


def test_a_state_folder_that_may_be_a_slip_is_remarked_on_once():
    assert "a new one begins" in eneros("tags --state .enero")
    assert "a new one begins" not in eneros("tags --state .enero")


def test_a_command_that_is_mistyped_names_the_mend():
    assert "with = and no spaces" in eneros("act gen:1 p_mw 100", 2)
    assert "an infeed ext_grid:0" in eneros("act gen:0 p_mw=1 --grid case33bw", 2)


def test_an_agent_that_was_given_no_authority_is_told_so():
    Path("flow.py").write_text("""from eneros_llm import Agent, Outcome, Workflow
class Keeper(Agent):
    async def step(self, ctx):
        return Outcome.propose([{"element": "gen", "index": 0, "field": "p_mw", "value": 150}])
flow = Workflow("mine").step("keep", Keeper())
""")
    assert "until its authority is set" in eneros("run mine", 3)
