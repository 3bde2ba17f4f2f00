"""Payloads with no Chinese in them, and those of users' own classes, are read whole."""

from datetime import UTC, datetime

from pydantic import Field

from eneros_llm import Alarm, Message
from eneros_llm.i18n import Text
from eneros_llm.messaging.wire import pack, pack_refusal, read_head, unpack, unpack_refusal

HOT = Text.pair("too hot", "过热")


class TimedAlarm(Alarm):
    at: datetime
    degrees: float = Field(alias="degreesC")


class Notice(Message):
    text: str
    text_zh: str


def read(payload, kind):
    return unpack(payload, read_head(payload), (kind,))


def test_an_alarm_that_was_sent_with_no_chinese_shows_in_english():
    payload = (
        b'{"id": "1", "sender": null, "type": ["Alarm", "Message"], '
        b'"module": "eneros_llm.domain.runs"}\n{"agent":"clerk","text":"too hot"}'
    )
    alarm = read(payload, Alarm)
    assert (alarm.agent, alarm.text, alarm.text_zh) == ("clerk", "too hot", "too hot")


def test_a_users_alarm_keeps_its_fields_and_its_chinese_also_where_it_is_unknown():
    sent = TimedAlarm(agent="a", text=HOT, at=datetime(2024, 1, 2, tzinfo=UTC), degreesC=90)
    got = read(payload := pack(sent), Alarm)
    assert (got, got.text_zh) == (sent, "过热")
    base = read(payload.replace(b"TimedAlarm", b"Unknown"), Alarm)
    assert (type(base), base.text_zh) == (Alarm, "过热")


def test_a_users_own_zh_field_stays_a_field():
    sent = Notice(text=HOT, text_zh="自定义")
    assert dict(read(pack(sent), Notice)) == {"text": "too hot", "text_zh": "自定义"}


def test_a_refusal_is_read_with_or_without_its_chinese():
    both, english = unpack_refusal(pack_refusal(HOT)), unpack_refusal(b"!too hot")
    assert [(both, both.zh), (english, english.zh)] == [("too hot", "过热"), ("too hot", "too hot")]
    assert unpack_refusal(pack(Notice(text="!", text_zh="!"))) is None
