"""Checks a command against the request's own words, before anything goes to the gate."""

import re
from collections.abc import Collection

from eneros_llm.domain import Proposal, Ref
from eneros_llm.i18n import Text
from eneros_llm.language import ParsedText
from eneros_llm.language.vocabulary import POINTING_WORDS
from eneros_llm.reasoning.request.prompts import not_scheduled
from eneros_llm.reasoning.request.request import OperatorRequest

_JOINT = re.compile(r"[,;:!?。]|\.\s|\b(?:but|and|so|because|since)\b|但|以免|因为|$")
_NEGATION = re.compile(
    r"\b(?:do ?n['’]?t|do not|never|no need to|(?:must|should|shall) ?n['’o]t|not to)\b"
    r"(?! (?:forget|hesitate))|不要(?!忘)|不得|不准|不许|不用|不必|不能|无需|禁止|严禁|勿|暂不|先不"
    r"|(?<![分特级区识个类])别(?![的处忘])"
)
_NOT_JUST_NOW = re.compile(
    r"\b(?:if|once|when(?:ever)?|until|unless|should|will|in case|as soon as|tomorrow|later)\b"
    r"|\b(?:last|(?:days?|weeks?|months?|years?) ago|\w{3,}day)\b|'ll\b"
    r"|如果|假如|要是|万一|若|一旦|的话|[等待将会]|预计|[明昨前][天日早晚]|上个?[周月]|去年"
)
_TAG = re.compile(r"tag|lock|牌")
_TAG_LEGEND = re.compile(r"do not (?:operate|close|open|energi[sz]e)|禁止(?:操作|合闸|分闸)")


def objection(reading: ParsedText, proposal: Proposal, elements: Collection[Ref]) -> Text | None:
    """Returns why the request rules out proposing this for a call's `elements` now, if it does."""
    if reading.deferral and not _tells_of_the_past(reading, proposal):
        return not_scheduled(reading.deferral)
    clauses, is_a_tag = _clauses(reading), proposal.tags and "tag" in reading.terms
    negated = [
        words
        for words, _ in clauses
        if _NEGATION.search(_TAG_LEGEND.sub("", words) if is_a_tag else words)
    ]
    targets: Collection[Ref | None] = elements or (None,)
    for ref in targets:
        about = [words for words, named in clauses if ref in named]
        is_tagged_instead = is_a_tag and not any(_TAG.search(words) for words in negated)
        if about and all(words in negated for words in about) and not is_tagged_instead:
            return _refusal(about[0])
        loose = [words for words, named in clauses if words in negated and not named]
        if about:  # then only "do not close it" is about this element
            loose = [w for w in loose if re.search(POINTING_WORDS, w) and not is_tagged_instead]
        if loose:
            return _refusal(loose[0])
    return None


def is_own_words(reason: str, request: OperatorRequest) -> bool:
    """Tells whether the operator wrote the reason, in this request or for the call before it."""
    earlier = (request.thread.last_call or {}).get("args", {}).get("reason", "")
    said = (request.text, request.reading.text, str(earlier))
    return any(_letters(reason) in _letters(text) for text in said)


def _tells_of_the_past(reading: ParsedText, proposal: Proposal) -> bool:
    """Tells whether it reports what has just happened, as "line 4 faulted at 14:05" does."""
    is_a_report = proposal.reported_fault or proposal.repairs
    return bool(is_a_report) and not _NOT_JUST_NOW.search(reading.text)


def _refusal(words: str) -> Text:
    return Text('You said "{words}", so nothing was proposed.', words=words)


def _clauses(reading: ParsedText) -> list[tuple[str, set[Ref]]]:
    """Returns each clause with the elements that it names. Elements alone are not a clause."""
    masked = reading.text
    for mention in reading.mentions:  # an id or a name can hold punctuation
        masked = masked[: mention.start].ljust(mention.end, "\0") + masked[mention.end :]
    spans: list[list[int]] = []
    start = 0
    for joint in _JOINT.finditer(masked):
        has_words = re.search(r"\w", masked[start : joint.start()])
        if spans and not (has_words and re.search(r"\w", masked[spans[-1][0] : spans[-1][1]])):
            spans[-1][1] = joint.start()
        else:
            spans.append([start, joint.start()])
        start = joint.end()
    return [
        (
            reading.text[start:end].strip(" .!?。"),
            {
                ref
                for each in reading.mentions
                if start <= each.start < end
                for ref in each.elements
            },
        )
        for start, end in spans
    ]


def _letters(text: str) -> str:
    return re.sub(r"[\W_]", "", text.casefold())
