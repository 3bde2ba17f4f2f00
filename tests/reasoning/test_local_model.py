"""A real small language model in this process."""

from pathlib import Path
from typing import Literal

import pytest
from langchain.agents import create_agent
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


async def test_it_streams_the_words_and_the_usage_of_its_whole_reply():
    # In eight bits, a prompt that is read again from the cache is rounded differently.
    model = LocalChatModel(model=SMALL_MODEL, precision="float32", max_tokens=12)
    asked = "Name three rivers."
    whole = model.invoke(asked)
    for chunks in ([*model.stream(asked)], [each async for each in model.astream(asked)]):
        streamed = sum(chunks[1:], chunks[0])
        assert len(chunks) > 5
        assert (streamed.text, streamed.usage_metadata) == (whole.text, whole.usage_metadata)
        assert streamed.response_metadata["finish_reason"] == "length"
    assert whole.usage_metadata["output_tokens"] == 12


def test_a_seed_repeats_what_a_temperature_varies():
    def poem(**sampling):
        model = LocalChatModel(model=SMALL_MODEL, precision="float32", max_tokens=10, **sampling)
        return model.invoke("A poem").text

    assert poem(temperature=1, seed=1) == poem(temperature=1, seed=1) != poem(temperature=1, seed=2)
    assert poem(temperature=2, top_p=1e-9) == poem()


def test_a_format_that_the_grammar_does_not_know_is_any_string():
    class Save(BaseModel):
        """Save the grid."""

        kind: Literal["json"]
        file: Path

    assert isinstance(
        LocalChatModel(model=SMALL_MODEL).with_structured_output(Save).invoke("Save it"), Save
    )


@pytest.fixture
def dictated(monkeypatch):
    """Has the model want to write the given replies, as far as its grammar lets it."""
    import torch

    engine = LocalChatModel(model=SMALL_MODEL).load()
    tokenizer, prompts = engine._tokenizer, []

    def dictate(*replies):
        def logits(tokens, _):
            *before, written = tokenizer.decode(tokens).split("<|im_start|>assistant\n")
            prompts.append("".join(before))
            rest = replies[len(before) - 1].removeprefix(written) + tokenizer.eos_token
            wanted = torch.zeros(len(tokenizer))
            for n in range(1, 12):
                wanted[engine._encode(rest[:n])[0]] = 30
            wanted[engine._encode(rest)[0]] = 60
            return wanted

        monkeypatch.setattr(engine._cache, "logits", logits)
        return prompts

    return dictate


def loading(line: Literal[1, 2]) -> str:
    """Give a line's loading."""
    return f"{line * 40} %<|im_end|>"


def tagged(line):
    return f'<tool_call>\n{{"name": "loading", "arguments": {{"line": {line}}}}}\n</tool_call>'


@pytest.mark.parametrize("mode", ["values", "messages"])
def test_in_a_plain_agent_it_calls_tools_reads_their_results_and_answers(dictated, mode):
    prompts = dictated(f"{tagged(1)}\n{tagged(2)}", "Line 1 < line 2 <t")
    agent = create_agent(LocalChatModel(model=SMALL_MODEL), [loading])
    events = [*agent.stream({"messages": "Compare the lines."}, stream_mode=[*{"values", mode}])]
    said = [state for kind, state in events if kind == "values"][-1]["messages"]
    assert [call["args"] for call in said[1].tool_calls] == [{"line": 1}, {"line": 2}]
    assert (said[1].text, said[-1].text) == ("", "Line 1 < line 2 <t")
    assert '"enum": [1, 2]' in prompts[0]
    results = "<tool_response>\n40 % \n</tool_response>\n<tool_response>\n80 % \n</tool_response>"
    assert results in prompts[-1]


@pytest.mark.parametrize(("choice", "calls"), [(None, 0), ("any", 1)])
def test_it_may_answer_in_words_only_if_no_call_is_forced(dictated, choice, calls):
    dictated("Hello.")
    model = LocalChatModel(model=SMALL_MODEL).bind_tools([loading, Verdict], tool_choice=choice)
    reply = model.invoke("Hello")
    assert (len(reply.tool_calls), reply.text) == (calls, "" if calls else "Hello.")


def test_a_free_call_is_held_to_its_schema_and_one_that_breaks_off_is_not_made(dictated):
    dictated(tagged(7))
    model = LocalChatModel(model=SMALL_MODEL, max_tokens=60).bind_tools([loading])
    assert model.invoke("Line 7?").tool_calls[0]["args"]["line"] in (1, 2)
    dictated(f"{tagged(1)}\n{tagged(2)}")
    short = LocalChatModel(model=SMALL_MODEL, max_tokens=42).bind_tools([loading])
    for reply in (short.invoke("Both?"), [*short.stream("Both?")][-1]):
        assert (reply.tool_calls, reply.response_metadata["finish_reason"]) == ([], "length")


TINY = {
    "hidden_size": 32,
    "intermediate_size": 64,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "num_key_value_heads": 1,
    "initializer_range": 0.3,
    "vocab_size": 49152,
    "bos_token_id": 1,
    "eos_token_id": 2,
    "pad_token_id": 2,
}
MIXED = {**TINY, "layer_types": ["linear_attention", "full_attention"]}
SEEING = {"depth": 1, "hidden_size": 16, "intermediate_size": 16, "num_heads": 2}
ARCHITECTURES = {
    "lfm2": {**TINY, "layer_types": ["conv", "full_attention"]},
    "granitemoehybrid": {**MIXED, "mamba_n_heads": 4, "mamba_d_state": 8, "mamba_chunk_size": 16},
    "qwen3_5": {"text_config": MIXED, "vision_config": {**SEEING, "out_hidden_size": 32}},
}


@pytest.mark.parametrize("kind", ARCHITECTURES)
def test_a_hybrid_or_multimodal_model_says_what_it_would_with_no_cache(tmp_path, kind):
    import torch
    import transformers as hf

    torch.manual_seed(0)
    config = hf.AutoConfig.for_model(kind, **ARCHITECTURES[kind])
    auto = hf.AutoModelForImageTextToText if kind == "qwen3_5" else hf.AutoModelForCausalLM
    (plain := auto.from_config(config).eval()).save_pretrained(tmp_path)
    hf.AutoTokenizer.from_pretrained(SMALL_MODEL).save_pretrained(tmp_path)
    model = LocalChatModel(model=str(tmp_path), precision="float32", max_tokens=3)
    cache, start = model.load()._cache, list(range(100, 130))
    with torch.inference_mode():
        cache.start_with(start, lambda: False)
        for tokens in ([*start, 7, 8, 9], [*start, 7, 8, 9, 10], [*start, 7, 5], [3, 4]):
            expected = plain(torch.tensor([tokens]), use_cache=False).logits[0, -1]
            assert torch.allclose(cache.logits(tokens, lambda: False), expected, atol=1e-2)
    in_eight_bits = model.model_copy(update={"precision": "int8"})
    assert in_eight_bits.invoke("Hello").usage_metadata["output_tokens"] == 3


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
