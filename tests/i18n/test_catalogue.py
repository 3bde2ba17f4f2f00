"""The catalogue against the source. `make catalogue` brings them in step."""

import ast
import re
from string import Formatter

import pytest

import catalogue

HAN = re.compile("[\u4e00-\u9fff]")
PAGES = (".css", ".html", ".js", ".json")


@pytest.fixture(scope="module")
def translated():
    return catalogue.read()


def fields(template):
    return {name for _, name, _, _ in Formatter().parse(template) if name is not None}


def test_every_template_has_its_chinese_and_none_is_left_over(translated):
    wanted = {(message.context, message.id) for message in catalogue.templates() if message.id}
    given = {(m.context, m.id) for m in translated if m.id and catalogue.chinese_of(m)}
    assert len(wanted) > 500
    assert wanted == given


def test_the_compiled_catalogue_is_that_of_its_source(translated):
    assert catalogue.MO.read_bytes() == catalogue.compiled(translated)


def test_the_chinese_takes_the_same_values_in_the_same_formats(translated):
    def formats(template):
        return {part[1:] for part in Formatter().parse(template) if part[1] is not None}

    for message in translated:
        english = message.id[1] if message.pluralizable else message.id
        if re.search(r"\{\w+[}:!]", english):
            assert formats(catalogue.chinese_of(message)) == formats(english), english


def test_each_template_is_given_just_the_values_that_it_names():
    wrong = []
    for file, name, call, templates in catalogue.calls():
        given = {keyword.arg for keyword in call.keywords}
        texts = [each.value for each in templates if isinstance(each, ast.Constant)]
        if None not in given and (given or any(re.search(r"\{\w+[}:!]", t) for t in texts)):
            named = set().union(*map(fields, texts))
            if named - ({"count"} if name == "counted" else set()) != given:
                wrong.append(f"{file}:{call.lineno}")
    assert not wrong


def test_no_message_is_put_together_from_english_outside_the_catalogue():
    def is_pieced(node):
        if isinstance(node, ast.BinOp):
            return is_pieced(node.left) or is_pieced(node.right)
        if isinstance(node, ast.IfExp):
            return is_pieced(node.body) or is_pieced(node.orelse)
        is_words = isinstance(node, ast.Constant) and re.search("[a-z]{2}", str(node.value))
        return isinstance(node, ast.JoinedStr) or bool(is_words)

    assert not [
        f"{file}:{call.lineno}"
        for file, _, call, templates in catalogue.calls()
        if any(is_pieced(each) for each in templates if not isinstance(each, ast.Constant))
    ]


def test_no_chinese_sentence_stands_in_the_source():
    """Words that are read in users' requests and files may, and they end in no full stop."""
    assert not [
        f"{file}:{node.lineno}"
        for file, tree in catalogue.sources().items()
        for node in ast.walk(tree)
        if isinstance(node, ast.Constant)
        and re.search(f"{HAN.pattern}[。，：；？]", str(node.value))
    ]


def test_no_chinese_stands_in_the_console_or_the_report():
    folders = (catalogue.PACKAGE / "server/console", catalogue.PACKAGE / "diagram")
    files = [p for folder in folders for p in folder.rglob("*.*") if p.suffix in PAGES]
    assert len(files) > 30
    assert not [path.name for path in files if HAN.search(path.read_text("utf-8"))]


def test_no_label_in_a_script_escapes_the_extractor():
    scripts = "".join(path.read_text("utf-8") for path in catalogue.SCRIPTS)
    written = set(re.findall(r'\b(?:t|label)\(\s*"([^"]+)"', scripts))
    assert len(written) > 100
    assert written == {text for path, text in catalogue.labels() if path.suffix == ".js"}
