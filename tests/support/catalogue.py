"""Finds the templates in the source. Run as a script, it updates and compiles the catalogue."""

import ast
import io
import re
import sys
from functools import cache
from pathlib import Path

from babel.messages import Catalog, mofile, pofile

PACKAGE = Path(__file__).parents[2] / "eneros_llm"
PO = PACKAGE / "i18n/locale/zh/LC_MESSAGES/messages.po"
MO = PO.with_suffix(".mo")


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
    takers = {"Text", "term", "counted", *error_classes()}
    for file, tree in sources().items():
        for call in ast.walk(tree):
            if isinstance(call, ast.Call) and (name := getattr(call.func, "id", "")) in takers:
                yield file, name, call, call.args[name in ("term", "counted") :]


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
