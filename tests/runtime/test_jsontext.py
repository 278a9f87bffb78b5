import math

from actionspec.jsontext import survey


def test_a_survey_counts_values_at_every_depth():
    assert survey({"rows": [{"a": 1, "b": ["x", None]}, {}]}) == (8, None)


def test_a_survey_counts_on_past_a_problem_and_gives_the_first():
    count, problem = survey({"ignored": math.nan, "rows": [[b""] * 2000]})
    assert count == 2004
    assert "NaN" in problem


def test_a_survey_that_ends_early_does_not_pass_the_value():
    ring = []
    ring += [ring, ring]
    assert survey(ring, 100) == (100, "holds more than 100 values")
    assert survey([0] * 99, 100) == (100, None)
