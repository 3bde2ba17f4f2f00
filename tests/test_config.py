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
        ("[safety\n", "not valid TOML"),
        ("[safety]\napproval =\u00a0'always'", r"line 2, column 11\). There it has a no-break"),
    ],
)
def test_a_broken_configuration_says_what_is_wrong(tmp_path, text, message):
    (path := tmp_path / "eneros.toml").write_text(text, encoding="utf-8")
    with pytest.raises(EnerosError, match=message):
        read_settings(path)


def test_a_file_saved_by_notepad_reads_the_same(tmp_path):
    (path := tmp_path / "eneros.toml").write_bytes(
        b"\xef\xbb\xbf[safety]\r\napproval = 'always'\r\n"
    )
    assert read_settings(path).safety.approval == "always"
