"""Long texts and prompts, with real embedders."""

import json
import subprocess
import sys

import numpy as np
import pytest

from eneros_llm import EnerosError
from eneros_llm.memory.embedder import embedder
from eneros_llm.memory.passages import split_text

from grids import ring
from models import SMALL_EMBEDDER

real_models = pytest.mark.real_models
SMALL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
ROUTINE = [
    "值班员于早上八点完成交接班，核对了运行日志和工作票。",
    "随后按计划巡视了主控室，抄录了各块仪表的读数。",
    "上午组织全体人员学习了安全规程，并进行了书面考试。",
    "仓库清点了备品备件，登记了新到的工具和劳保用品。",
    "下午召开了班组例会，安排了下个月的培训和休假。",
    "办公室更换了打印机，整理了去年的档案和图纸。",
    "食堂公布了本周的菜单，宿舍完成了卫生检查。",
    "傍晚向调度汇报了当天的情况，填写了值班记录。",
]
SWAN = "一只天鹅撞上了河边的架空线，羽毛散落一地，这只大鸟当场死亡。"
DECOYS = ["架空线的例行巡视已经完成。", "河边的电缆沟进水了。", "变压器的风扇停了。"]


def with_prompts(lines):
    return SMALL_EMBEDDER.replace("[memory]", f"[memory]\n{lines}")


@real_models
@pytest.mark.parametrize("after", [0, 6], ids=["end", "middle"])
def test_a_fact_far_into_a_long_chinese_note_is_found(open_site, after):
    memory = open_site(ring(), SMALL_EMBEDDER).memory
    before = "".join((ROUTINE * 2)[:12])
    for text in (before + "".join(ROUTINE[:after]), *DECOYS[::2]):
        memory.store(text)
    note = memory.store(before + SWAN + "".join(ROUTINE[:after]))
    first, second = memory.search("天鹅撞线死亡", 2)
    assert (first.id, first.score > second.score + 0.05) == (note.id, True)


@real_models
def test_the_end_of_a_long_query_is_read(open_site):
    memory = open_site(ring(), SMALL_EMBEDDER).memory
    swan, *_ = (memory.store(text) for text in (SWAN, *DECOYS))
    hits = memory.search("".join(ROUTINE * 2) + "\n" + SWAN, 10)
    assert (hits[0].id, len(hits)) == (swan.id, 4)
    assert hits[0].score > 0.5


@real_models
@pytest.mark.parametrize("prompt", ["", "Represent this passage of a control room's log: "])
@pytest.mark.parametrize(
    ("text", "end"),
    [
        ("".join(ROUTINE * 40), "。"),
        ("The bus stood at 20.5 kV all day, e.g. at noon. " * 200, "noon."),
        ("没有标点的长句子" * 1000, ""),
    ],
    ids=["chinese", "english", "no sentences"],
)
def test_passages_fit_the_model_lose_nothing_and_end_with_sentences(text, end, prompt):
    small = embedder(SMALL)
    passages = small.split(text, small.role("document", prompt))
    sizes = [len(small._model.tokenizer.encode(prompt + each)) for each in passages]
    assert 100 < max(sizes) <= small._model.max_seq_length == 128
    assert min(sizes[:-1]) > 64
    assert "".join("".join(passages).split()) == "".join(text.split())
    assert all(each.endswith(end) for each in passages)


@pytest.mark.parametrize("unit", ["x", "一句话。", "word "])
@pytest.mark.parametrize("most", [100, 10_000])
def test_splitting_is_linear_in_the_text(unit, most):
    def characters_measured(length):
        text, measured = unit * (length // len(unit)), []
        passages = split_text(text, lambda each: measured.append(len(each)) or len(each), most)
        assert "".join(passages).replace(" ", "") == text.replace(" ", "")
        return sum(measured)

    assert characters_measured(120_000) < 6 * characters_measured(30_000)


@real_models
def test_prompts_that_a_model_does_not_declare_can_be_set(open_site):
    toml = with_prompts('query_prompt = "query: "\npassage_prompt = "passage: "')
    memory = open_site(ring(), toml.replace(SMALL, "intfloat/e5-small-v2")).memory
    assert memory.embedder.role("query").prompt == memory.embedder.role("document").prompt == ""
    memory.store("Cable joint failed in the wet")
    query, passage = memory.embedder.embed(
        ["query: water", "passage: Cable joint failed in the wet"]
    )
    assert memory.search("water")[0].score == pytest.approx(query @ passage, abs=1e-4)
    memory.store("Switch 4 was serviced and works well.")
    stuck = memory.store("Switch 5 is jammed and would not close.")
    assert [case.id for case in memory.warnings() if "Switch" in case.summary] == [stuck.id]


@real_models
def test_a_models_own_prompts_are_used_for_search_and_nowhere_else(open_site, tmp_path):
    plain = embedder(SMALL).embed(["water", "q: water", "p: joint"])
    embedder(SMALL)._model.save(str(tmp_path / "own"))
    config = tmp_path / "own/config_sentence_transformers.json"
    prompts = {"prompts": {"query": "q: ", "passage": "p: "}}
    config.write_text(json.dumps(json.loads(config.read_text()) | prompts))
    memory = open_site(ring(), SMALL_EMBEDDER.replace(SMALL, "own")).memory
    memory.store("joint")
    assert memory.search("water")[0].score == pytest.approx(plain[1] @ plain[2], abs=1e-4)
    assert np.allclose(memory.embedder.embed(["water"]), plain[:1], atol=1e-4)
    assert memory.embedder.role("query", "").prompt == ""


@real_models
def test_vectors_of_two_passage_prompts_are_never_mixed(open_site, tmp_path):
    def memory(lines):
        return open_site(ring(), with_prompts(lines), state=tmp_path / "state").memory

    memory("").store(SWAN)
    assert memory('query_prompt = "query: "').search("bird")
    changed = memory('passage_prompt = "passage: "')
    with pytest.raises(EnerosError, match=r"passage_prompt = '', .*'passage: '.*memory reindex"):
        changed.store("more")
    assert (changed.reindex(), len(changed.search("bird"))) == (1, 1)
    with pytest.raises(EnerosError, match="Set a shorter one"):
        memory(f'query_prompt = "{"word " * 100}"').search("bird")


def test_an_agent_that_can_see_no_case_loads_neither_a_model_nor_chroma(tmp_path):
    script = """
import sys
from eneros_llm import Site
from eneros_llm.domain import Case

with Site.open(grid="case9", state="state") as site:
    site.memory.record(Case(summary="North's own", agent="north", metadata={"agent": "south"}))
    assert site.memory.search("anything", agent="south") == []
assert not {"chromadb", "sentence_transformers"} & {*sys.modules}
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
