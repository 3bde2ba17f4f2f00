import pytest

from eneros_llm import Outcome
from eneros_llm.domain import InputError


def test_a_wrong_field_is_explained_in_both_languages():
    with pytest.raises(InputError, match="outcome's summary: Input should be a valid str") as error:
        Outcome(summary=5)
    assert "Input" not in error.value.message_zh
