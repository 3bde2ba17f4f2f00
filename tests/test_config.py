import pytest

from eneros_llm import EnerosError
from eneros_llm.config import read_settings


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[agent]\nmax_agent = 5", "unknown key 'agent.max_agent'. Did you mean 'max_agents'"),
        ("[saftey]\napproval = 'always'", "Did you mean 'safety'"),
        ("[safety]\napproval = 'never'", "'risky' or 'always', not 'never'"),
        ("[safety]\npermit_secs = nan", "finite"),
        ("[restoration]\ncold_load_factor = 0.5", "greater than or equal to 1"),
        ("[restoration]\npriority_loads = ['hospital']", "does not name an element"),
        ("[cluster]\nbus = 'localhost:4222'", "write a URL, as in nats://host:port"),
        ("[cluster]\nmemory = 'http://host:chroma'", "memory"),
        ("[cluster]\nname = 'a.b'", "name"),
        ("[safety\n", "not valid TOML"),
        ("[safety]\napproval =\u00a0'always'", r"line 2, column 11\). There it has a no-break"),
    ],
)
def test_a_broken_configuration_says_what_is_wrong(tmp_path, text, message):
    (path := tmp_path / "eneros.toml").write_text(text, encoding="utf-8")
    with pytest.raises(EnerosError, match=message):
        read_settings(path)


@pytest.mark.parametrize(
    "line",
    [
        "ledger = 'postgresql://ann:s3cret@host/grid'",
        "ledger = 'postgresql://ann:s3cret#1@host/grid'",
        "bus = 'nats://ann:s3cret/1@host'",
        "ledger = 'postgresql://host/grid?password=s3cret'",
        "ledger = 'host=db password=s3cret'",
        "bus = 'nats://one,nats://s3cret@other'",
        "memory = 'https://ann:s3cret@host'",
    ],
)
def test_a_secret_in_a_url_is_refused_and_not_shown(tmp_path, line):
    (path := tmp_path / "eneros.toml").write_text(f"[cluster]\n{line}")
    with pytest.raises(EnerosError, match=r"from the environment|write a URL") as refusal:
        read_settings(path)
    assert "s3cret" not in str(refusal.value)


def test_a_file_saved_by_notepad_reads_the_same(tmp_path):
    (path := tmp_path / "eneros.toml").write_bytes(
        b"\xef\xbb\xbf[safety]\r\napproval = 'always'\r\n"
    )
    assert read_settings(path).safety.approval == "always"


def test_a_word_may_be_in_any_letter_case(tmp_path):
    toml = """safety.approval = "Always"
agent.default_orchestration = "DAG"
agents.optimal.authority = "Observer"
"""
    (path := tmp_path / "eneros.toml").write_text(toml)
    settings = read_settings(path)
    assert (settings.safety.approval, settings.agent.default_orchestration) == ("always", "dag")
    assert settings.agents["optimal"].authority == "observer"
