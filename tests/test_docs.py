"""The manual against the product. tests/site/test_studio.py follows the tutorial."""

import os
import re

import pytest

from eneros_llm import Site
from eneros_llm.config import read_settings
from eneros_llm.tools.builtin import BUILT_IN_TOOLS

from reader import ROOT, blocks, commands, follow, parse_flags

READMES = sorted(ROOT.glob("README*.md"))
DOCS = sorted(ROOT.glob("docs/*/*.md"))
DRAWING = re.compile(r"(<!-- (graph|steps): (\w+) -->\n```mermaid\n).*?^```", re.M | re.S)


def examples(language, pages):
    return [
        pytest.param(block, id=f"{page.stem}-{number}")
        for page in pages
        for number, block in enumerate(blocks(page))
        if block.language == language
    ]


def text_of(page):
    return page.read_text(encoding="utf-8")


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.real_models
@pytest.mark.default_model
@pytest.mark.parametrize("page", READMES, ids=lambda page: page.stem)
def test_a_readme_goes_as_written(page):
    def skip_installing(line):
        assert line[0] in ("make", "pip")

    follow(blocks(page), skip_installing)


@pytest.mark.parametrize("block", examples("python", [p for p in DOCS if p.stem != "tutorial"]))
def test_an_example_runs(block):
    exec(block.text, {"__name__": "__main__"})


@pytest.mark.parametrize("block", examples("toml", DOCS))
def test_a_configuration_has_known_keys(block, tmp_path):
    (file := tmp_path / "eneros.toml").write_text(block.text, encoding="utf-8")
    assert read_settings(file).model_fields_set


def test_commands_have_known_flags():
    shell = [b for page in (*READMES, *DOCS) for b in blocks(page) if b.language == "sh"]
    lines = [line for block in shell for line in commands(block) if line.startswith("eneros ")]
    assert lines
    for line in lines:
        parse_flags(line)


def test_make_has_each_target_that_is_named():
    manual = "".join(map(text_of, (*READMES, *DOCS)))
    named = set(re.findall(r"(?:`|^)make ([a-z-]+)(?:`| [ A-Z]|$)", manual, re.M))
    assert (
        {"demo", "test"} <= named <= set(re.findall(r"^(\S+):", text_of(ROOT / "Makefile"), re.M))
    )


def steps(graph):
    """The graph with each step's own nodes folded into it. A step with a gate is a hexagon."""
    gated = [node.removesuffix("_project") for node in graph.nodes if node.endswith("_project")]
    onward = {}
    for edge in graph.edges:
        a, b = (re.sub("_(project|approve|execute|done|join)$", "", node) for node in edge[:2])
        if a != b and "__" not in a + b:
            onward.setdefault(a, {})[b] = None
    order = list(graph.nodes).index
    lines = [f"{a} --> {' & '.join(onward[a])}" for a in sorted(onward, key=order)]
    return "\n    ".join(["graph LR", *lines, "; ".join(f"{s}{{{{{s}}}}}" for s in gated)]) + "\n"


def test_the_drawings_are_langgraphs_own():
    """`make drawings` brings them up to date."""
    pages = [page for page in DOCS if DRAWING.search(text_of(page))]
    assert pages
    with Site.open(grid="case9") as site:

        def drawn(found):
            graph = site.graph(found[3]).get_graph()
            return f"{found[1]}{graph.draw_mermaid() if found[2] == 'graph' else steps(graph)}```"

        for page in pages:
            redrawn = DRAWING.sub(drawn, text_of(page))
            if os.environ.get("REDRAW"):
                page.write_text(redrawn, encoding="utf-8")
            assert text_of(page) == redrawn, "Run `make drawings`."


@pytest.mark.parametrize(
    "page", [*READMES, *DOCS, ROOT / "CHANGELOG.md"], ids=lambda page: page.stem
)
def test_links_lead_to_a_file_and_a_heading(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text_of(page)):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", text_of(target), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_the_readme_lists_every_page():
    readme = text_of(ROOT / "README.md")
    assert [page for page in DOCS if f"({page.relative_to(ROOT).as_posix()})" not in readme] == []


def test_the_architecture_names_the_trees_own_folders_and_files():
    package, page = ROOT / "eneros_llm", text_of(ROOT / "docs/develop/architecture.md")
    rows = [line.split("|") for line in page.partition("\n## One")[0].splitlines() if "| `" in line]
    named = {name for row in rows for name in re.findall(r"`(\w+)`", row[1] + row[3])}
    folders = (*package.glob("*/"), *package.glob("*/*/"))
    assert named == {each.name for each in folders if each.is_dir()} - {"__pycache__"}
    files = re.findall(r"`(\w+/[\w/]+\.py)`", page + text_of(ROOT / "docs/develop/extending.md"))
    assert [f for f in files if not any(package.rglob(f)) and not (ROOT / f).exists()] == []


def test_the_manual_lists_every_tool():
    page = text_of(ROOT / "docs/guide/tools.md")
    assert [each.name for each in BUILT_IN_TOOLS if f"`{each.name}" not in page] == []
