"""Tells when a reading is too unsure to act on.

A reading whose every word the glossary finds in the request needs little confidence. One for which
the model had to guess needs more, and one that would propose something needs the most.
"""

from eneros_llm.i18n import Text
from eneros_llm.language import ParsedText
from eneros_llm.reasoning.guided.reading import QUERIES, Reading, Statement
from eneros_llm.reasoning.guided.studies import examples_of, speaks_of
from eneros_llm.reasoning.guided.terms import MEASURES, PROPERTIES, STATES

_LEAST = {
    ("looks", "found"): 0.004,
    ("looks", "guessed"): 0.12,
    ("acts", "found"): 0.05,
    ("acts", "guessed"): 0.28,
}
"""The least probability of a reading, by what it does and by whether it has a guess in it."""
_LEAST_IF_FOREIGN = 0.65
LEAST_TO_WITHDRAW = 0.1
_TERMS_OF_VERBS = {
    **{verb: {verb} for verb in ("open", "close", "raise", "lower")},
    **{verb: {verb, "worst"} for verb in ("max", "min")},
    **{"outage": {"open", "fault"}, "raise_voltage": {"raise"}, "lower_voltage": {"lower"}},
}
_POWERS = {"power", "load", "generation", "import", "loading"}


def doubt(
    reading: Reading, statements: list[Statement], said: ParsedText, acts: bool
) -> Text | None:
    """Returns the reply that asks back, if the model is not sure enough of its reading."""
    is_guessed = any(_has_a_guess(each, said) for each in statements)
    least = _LEAST["acts" if acts else "looks", "guessed" if is_guessed else "found"]
    if any(_is_foreign(each, said) for each in statements if each.kind == "study"):
        least = _LEAST_IF_FOREIGN
    elif reading.has_a_precedent and all(s.kind not in ("command", "report") for s in statements):
        least /= 3
    if reading.probability >= least:
        return None
    return Text(
        "I am not sure what you mean, so I have not gone on. I know the power flow and the "
        "equipment's electrical data, and can simulate a change or prepare a command. Could you "
        "put it another way?"
    )


def _is_foreign(study: Statement, said: ParsedText) -> bool:
    """Tells whether a request has no word in common with the built-in examples of its study."""
    return bool(examples_of(study.verb)) and not speaks_of(said, study.verb)


def _has_a_guess(statement: Statement, said: ParsedText) -> bool:
    terms = said.terms | (_POWERS if said.terms & _POWERS else set())
    terms |= {"state"} if terms & STATES.keys() else set()
    if statement.kind == "study" or not terms & _TERMS_OF_VERBS.get(statement.verb, terms | {""}):
        return True
    if statement.kind in ("command", "report"):  # only a figure among known words is plain
        naming = (clause for clause in said.clauses if clause.mentions)
        is_known = all(phrase.terms for clause in naming for phrase in clause.phrases)
        return not (is_known and statement.figures)
    if statement.kind == "what-if" and not terms & {"supposing", "question", "query_mark"}:
        return True
    fields = [word for word in statement.words if word in MEASURES or word in PROPERTIES]
    has_no_subject = not (fields or statement.subject or said.is_only_mentions)
    return statement.verb in QUERIES and (has_no_subject or not terms.issuperset(fields[:1]))
