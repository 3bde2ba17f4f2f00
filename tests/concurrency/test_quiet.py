import logging
import warnings
from concurrent.futures import ThreadPoolExecutor

from eneros_llm.concurrency.quiet import quietly


def say(words):
    logging.getLogger("SomeConverter").warning(words)
    warnings.warn(words, stacklevel=1)


def test_only_the_thread_that_asked_is_silenced_and_only_for_the_while(caplog, recwarn):
    with quietly(), ThreadPoolExecutor(1) as other:
        say("inside")
        other.submit(say, "beside").result()
    say("after")
    assert caplog.messages == [str(each.message) for each in recwarn] == ["beside", "after"]
