"""Settings that are one of a few words."""

from pydantic import BeforeValidator

ANY_CASE = BeforeValidator(lambda word: word.strip().lower() if isinstance(word, str) else word)
