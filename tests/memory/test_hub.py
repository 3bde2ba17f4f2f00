import sys
from functools import partial

import pytest

from eneros_llm.concurrency import context_value
from eneros_llm.domain import ModelError
from eneros_llm.i18n import terminal_language
from eneros_llm.memory import Embedder, hub
from eneros_llm.reasoning.models.local import LocalChatModel


def test_a_download_is_announced_in_the_terminals_language(monkeypatch, capsys):
    monkeypatch.setattr(hub, "_download_size", lambda name: "1.0 GB")
    with context_value(terminal_language, "zh"):
        hub.load_or_download("nobody/not-downloaded", "[llm] model", lambda local: None)
    assert "正在下载 nobody/not-downloaded（1.0 GB）" in capsys.readouterr().err


@pytest.mark.real_models
def test_without_pytorch_the_error_names_the_mend(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "torch", None)
    embed = partial(Embedder("nobody/not-downloaded").embed, ["text"])
    for load in (embed, LocalChatModel(model="nobody/not-downloaded").load):
        with pytest.raises(ModelError, match=r"need PyTorch.*`make install`"):
            load()
    assert capsys.readouterr().err == ""
