"""Checks, in code, that each figure and element in a model's words has a source."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence

from eneros_llm.domain import Ref
from eneros_llm.language import parse_text

_FIGURE = re.compile(r"\d{1,3}(?:,\d{3})+(?:\.\d+)?|\d*\.\d+(?:e[-+]?\d+)?|\d+(?:e[-+]?\d+)?")
_UNIT = (
    r"\s*(kw|kvar|千瓦|千乏|mw|mvar|mva|kv|ka|pu|p\.u|%|per ?cent|mega|kilo|"
    r"兆瓦|兆乏|千伏|万千瓦|标幺)"
)
_IN_WORDS = re.compile(
    r"(?:\b(?:zero|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|\w+teen|"
    rf"(?:twen|thir|for|fif|six|seven|eigh|nine)ty|hundred|thousand|million)|[零一二两三四五六七八九十百]){_UNIT}"
    r"|百分之[零一二两三四五六七八九十百]"
)
_NO_FIGURE = re.compile(r"^\s*\d{1,2}[.)、]\s|(?<![a-z])n-[12](?!\d)", re.MULTILINE)
"""The numbers of a list, and the names of the security criteria."""
_CHANGED = (
    r"(?:(?:now|just|successfully|already) )*(?:set|opened|closed|switched|raised|lowered|moved|"
    r"changed|adjusted|increased|decreased|reduced|transferred|restored|isolated|shed|tagged|"
    r"executed|applied|relieved|cleared|curtailed|redispatched|carried out)\b"
)
_OWN_ACTION = re.compile(
    rf"\b(?:i|we)(?: have|['’]ve)? {_CHANGED}|(?:我们?已|已(?:经|成功)?(?:将|把|为[你您]))"
    r"(?![^。]*(?:查|检|算|分析|核))"
)
_ANY_ACTION = re.compile(
    rf"\b(?:(?:has|have)(?: now)? been|was|were) {_CHANGED}"
    r"|已(?:经|成功)?(?:执行|调[整到至]|设[置定为])"
)
_SUPPOSED = re.compile(
    r"\b(?:if|would|could|no|nothing|not|simulat\w+)\b|如果|假[如设]|若|模拟|[未没]"
)
_RESCALED = {"kw": 1e3, "kvar": 1e3, "千瓦": 1e3, "千乏": 1e3}


def ungrounded_figures(answer: str, sources: Iterable[str]) -> list[str]:
    """Returns the answer's figures that no source has, allowing for rounding and for MW as kW.

    A quantity spelled out in words cannot be checked, so it counts as ungrounded.
    """
    known = [value for source in sources for _, value, _ in _figures(_normalise(source))]
    text = _NO_FIGURE.sub("", _normalise(answer))
    found = [match[0] for match in _IN_WORDS.finditer(text)]
    for written, value, unit in _figures(text):
        half_step = 0.5 * 10 ** -len(written.partition(".")[2]) + 1e-9
        # An id or a count is not a rounded measurement.
        slack = half_step if unit or "." in written else 0
        scales = (1, _RESCALED.get(unit, 1))
        if not any(abs(source * scale - value) <= slack for source in known for scale in scales):
            found.append(written)
    return found


def ungrounded_elements(answer: str, sources: Sequence[str]) -> list[Ref]:
    """Returns the elements that the answer names by id and no source does.

    A source may write `line:3`, `"line": 3`, `"lines": [2, 3]`, a change, or "cable 3".
    """

    def is_in_json(ref: Ref) -> bool:
        before = rf"{ref.element}\w*\W{{1,5}}(?:index\W{{1,5}})?(?:\d+,\s?)*"
        return any(re.search(rf"{before}{ref.index}(?!\.?\d)", source) for source in sources)

    missing = [ref for ref in parse_text(answer).elements if not is_in_json(ref)]
    in_words = {ref for source in sources if missing for ref in parse_text(source).elements}
    return [ref for ref in missing if ref not in in_words]


def claims_an_action(text: str, *, is_an_answer: bool) -> bool:
    """Tells whether the words say that the grid was changed. An answer may describe its state."""
    sentences = re.split(r"[.!?;](?:\s|$)|[。\n]", _normalise(text))
    return any(
        _OWN_ACTION.search(each) or (not is_an_answer and _ANY_ACTION.search(each))
        for each in sentences
        if not _SUPPOSED.search(each)
    )


def has_a_source(expression: str, sources: Iterable[str]) -> bool:
    """Tells whether any figure of a calculation is in a source. The others may be constants."""
    count = len([*_figures(_normalise(expression))])
    return len(ungrounded_figures(expression, sources)) < count


def _normalise(text: str) -> str:
    return unicodedata.normalize("NFKC", text).lower()


def _figures(text: str) -> Iterator[tuple[str, float, str]]:
    for match in _FIGURE.finditer(text):
        unit = re.match(_UNIT, text[match.end() : match.end() + 12])
        yield match[0], float(match[0].replace(",", "")), unit[1] if unit else ""
