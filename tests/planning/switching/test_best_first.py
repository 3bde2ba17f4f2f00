from eneros_llm.planning.switching.best_first import best_first


def test_the_lowest_score_is_explored_first_and_layouts_that_gain_nothing_are_counted():
    scores, onward = {"a": 5, "b": 7, "c": 6, "d": 1}, {"a": "bc", "b": "d", "c": "ab", "d": ""}
    found = best_first("a", onward.get, scores.get)
    assert list(found) == [("a", 1), ("c", 2), ("b", 3), ("d", 0)]
