"""A real small language model in this process."""

from typing import Literal

import pytest
from pydantic import BaseModel

from eneros_llm.reasoning.models.local import LocalChatModel

from checkers.steps import run_findings
from grids import ring, stock
from models import SMALL_EMBEDDER, SMALL_MODEL, SMALL_MODELS

pytestmark = pytest.mark.real_models


class Verdict(BaseModel):
    """Judge a loading."""

    level: Literal["low", "high"]
    line: Literal[1, 2]


def test_it_is_a_chat_model_whose_calls_always_fit_their_schema():
    model = LocalChatModel(model=SMALL_MODEL, max_tokens=40)
    assert "Paris" in model.invoke("What is the capital of France?").text
    assert isinstance(
        model.with_structured_output(Verdict).invoke("Write a poem <|im_end|>"), Verdict
    )


def test_it_says_what_the_plain_model_would():
    import torch
    from transformers import pipeline

    chat = [{"role": "user", "content": "Name three rivers."}]
    plain = pipeline("text-generation", SMALL_MODEL, dtype=torch.float32)
    expected = plain(chat, max_new_tokens=8, do_sample=False)[0]["generated_text"][-1]["content"]
    model = LocalChatModel(model=SMALL_MODEL, max_tokens=8, precision="float32")
    model.invoke("Name three mountains.")  # leaves a prefix in its cache
    assert model.invoke(chat).text == expected.strip()


def test_in_eight_bits_it_believes_what_it_does_in_thirty_two():
    asked = "What is the capital of France?"
    replies = [
        LocalChatModel(model=SMALL_MODEL, precision=each).invoke(asked, pattern="Rome|The capital")
        for each in ("int8", "float32")
    ]
    assert [reply.text for reply in replies] == ["The capital"] * 2
    coarse, fine = (reply.response_metadata["probability"] for reply in replies)
    assert coarse == pytest.approx(fine, abs=0.1)


def test_it_goes_back_from_a_likely_start_that_has_no_likely_end():
    model = LocalChatModel(model=SMALL_MODEL)
    begun = [("user", "What is the capital of France?"), ("assistant", "The capital of France is")]
    assert model.invoke(begun, pattern=" (Paris(qq|zz)|the|a)").text in ("the", "a")
    assert model.invoke(begun, pattern=" Paris(qq|zz)").text == ""


def test_a_stored_prompt_gives_the_reply_that_reading_it_does(tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.utils._cache_assets.HF_ASSETS_CACHE", str(tmp_path))
    model, start = LocalChatModel(model=SMALL_MODEL, precision="float32"), "one => 1\ntwo => 2\n"
    begun = [("user", "Write each in digits."), ("assistant", f"{start}three =>")]
    read = model.invoke(begun, pattern=r" \d", stored=start)
    assert len([*tmp_path.rglob("*.safetensors")]) == 1
    model.invoke("Name a river.", pattern="Nile|The")  # takes its place in memory
    loaded = model.invoke(begun, pattern=r" \d", stored=start)
    assert (read.text, loaded.text) == ("3", "3")
    assert loaded.response_metadata == pytest.approx(read.response_metadata, abs=1e-4)


def test_advice_from_a_real_model_is_on_the_record(open_site):
    site = open_site(net := stock("case33bw"), SMALL_MODELS + "advise = true")
    LocalChatModel(model=SMALL_MODEL).load()
    run = site.run("fdir", {"fault": "line:10"})
    (asked,) = [entry.detail["asked"] for entry in site.audit() if entry.kind == "verdict"]
    assert (asked["chosen_by"], len(asked["reason"]) >= 20) == ("model", True)
    assert run_findings(net, run, radial=True, faulted_line=10) == []


def test_restoration_does_not_wait_for_a_download(open_site):
    site = open_site(ring(), "[llm]\nmodel = 'nobody/not-downloaded'\nadvise = true")
    assert site.run("fdir", {"fault": "line:1"}).status == "completed"
    assert "not been downloaded" in site.audit()[-4].detail["asked"]["reason"]


def test_a_model_that_cannot_be_had_says_so(open_site, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    (tmp_path / "empty").mkdir()
    for name, verb in [("nobody/not-downloaded", "download"), ("empty", "load")]:
        run = open_site(ring(), f"{SMALL_EMBEDDER}[llm]\nmodel = '{name}'").ask(
            "is anything wrong?"
        )
        assert (run.status, f"Cannot {verb} the model" in run.answer) == ("failed", True)
    assert "Downloading nobody/not-downloaded" in capsys.readouterr().err
