from eneros_llm.concurrency import context_value
from eneros_llm.i18n import terminal_language
from eneros_llm.memory import hub


def test_a_download_is_announced_in_the_terminals_language(monkeypatch, capsys):
    monkeypatch.setattr(hub, "_download_size", lambda name: "1.0 GB")
    with context_value(terminal_language, "zh"):
        hub.load_or_download("nobody/not-downloaded", "[llm] model", lambda local: None)
    assert "正在下载 nobody/not-downloaded（1.0 GB）" in capsys.readouterr().err
