"""Finds the templates in the source. Run as a script, it updates and compiles the catalogue."""

import ast
import html
import io
import json
import re
import sys
from functools import cache
from pathlib import Path

from babel.messages import Catalog, mofile, pofile
from babel.messages.extract import extract_from_file
from jinja2 import Environment
from jinja2.ext import extract_from_ast

PACKAGE = Path(__file__).parents[2] / "eneros_llm"
PO = PACKAGE / "i18n/locale/zh/LC_MESSAGES/messages.po"
MO = PO.with_suffix(".mo")
SCRIPTS = sorted((PACKAGE / "server/console/js").rglob("*.js"))


def error_classes():
    """`EnerosError` and all that derive from it, each of which takes a template."""
    source = "".join(path.read_text("utf-8") for path in PACKAGE.rglob("*.py"))
    bases, found = re.findall(r"^class (\w+)\((.*)\):", source, re.MULTILINE), {"EnerosError"}
    while more := {name for name, of in bases if found & set(of.split(", "))} - found:
        found |= more
    return found


@cache
def sources():
    paths = sorted(PACKAGE.rglob("*.py"))
    return {p.relative_to(PACKAGE).as_posix(): ast.parse(p.read_text("utf-8")) for p in paths}


def calls():
    """Each call that takes a template, with its file, its name and the arguments that are text."""
    takers = {"Text", "term", "counted", "Refusal", *error_classes()}
    for file, tree in sources().items():
        for call in ast.walk(tree):
            if isinstance(call, ast.Call) and (name := getattr(call.func, "id", "")) in takers:
                yield file, name, call, call.args[name in ("term", "counted", "Refusal") :]


def labels():
    """Each label of the console and the report, with its file. Their context is `label`."""
    takers, options = dict.fromkeys(("t", "label")), {"parse_template_string": True}
    for path in SCRIPTS:
        found = extract_from_file("javascript", path, takers, options=options)
        yield from ((path, text) for _, text, _, _ in found)
    page = PACKAGE / "server/console/index.html"
    for text in re.findall(r'data-(?:text|label|hint)="([^"]+)"', page.read_text("utf-8")):
        yield page, html.unescape(text)
    looks = PACKAGE / "diagram/looks.json"
    yield from ((looks, text) for text in json.loads(looks.read_bytes())["legend"].values())
    for report in sorted(PACKAGE.glob("*/report.html")):
        tree = Environment().parse(report.read_text("utf-8"))
        yield from ((report, text) for _, _, (text,) in extract_from_ast(tree, ["t"], False))


def templates():
    """A catalogue with no Chinese, of every template in the package.

    Babel's own extractor for Python misses a template among the values of another.
    """
    found = Catalog(locale="zh", project="eneros_llm")
    for file, name, call, given in calls():
        if texts := [each.value for each in given if isinstance(each, ast.Constant) and each.value]:
            context = call.args[0].value if name == "term" else None
            message = tuple(texts) if name == "counted" else texts[0]
            found.add(message, locations=[(file, None)], context=context)
    for path, text in labels():
        found.add(text, locations=[(path.relative_to(PACKAGE).as_posix(), None)], context="label")
    return found


def read():
    with PO.open("rb") as file:
        return pofile.read_po(file, abort_invalid=True)


def compiled(catalogue):
    mofile.write_mo(binary := io.BytesIO(), catalogue)
    return binary.getvalue()


def write(catalogue):
    """Brings the catalogue in step with the source, and gives the entries that lack Chinese."""
    catalogue.update(templates(), no_fuzzy_matching=True, update_creation_date=False)
    catalogue.fuzzy = False
    for message in catalogue:
        message.flags.clear()
    with PO.open("wb") as file:
        pofile.write_po(file, catalogue, width=0, sort_by_file=True, ignore_obsolete=True)
    MO.write_bytes(compiled(read()))
    return [message for message in catalogue if message.id and not chinese_of(message)]


def chinese_of(message):
    return "".join(message.string or "")


if __name__ == "__main__":
    if missing := write(read()):
        listing = "".join(f"\n  {message.id}" for message in missing)
        sys.exit(f"Write the Chinese of these in {PO}, and run this again:{listing}")
