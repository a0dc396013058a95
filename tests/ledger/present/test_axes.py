import pytest
from hypothesis import given
from hypothesis import strategies as st

from evalledger.ledger.present.pages.axes import MAX_STEPS, axis_for_ranking, axis_over


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), max_size=4))
def test_any_finite_values_get_a_usable_axis(values):
    axis = axis_over(values)
    assert 1 <= axis.steps <= MAX_STEPS
    assert all(0 <= axis.place(value) <= 100 for value in values)
    assert not any(axis.beyond(value) for value in values if abs(value) < 1e300)
    labels = [float(label) for _, label in axis.ticks]
    assert labels == sorted(set(labels))
    assert [axis.place(label) for label in labels] == pytest.approx([place for place, _ in axis.ticks], abs=0.1)


def test_ticks_are_round():
    assert [label for _, label in axis_over([0.42, 0.93]).ticks] == ["0.4", "0.5", "0.6", "0.7", "0.8", "0.9", "1.0"]
    assert [label for _, label in axis_over([0, 2], finest=1).ticks] == ["0", "1", "2"]


def test_a_wild_score_does_not_flatten_the_rest():
    axis = axis_for_ranking([(0.2, 0.5), (0.3, 0.6), (0.4, 0.9), (1e9, 2e9)])
    assert (axis.high, axis.beyond(1e9)) == (1, 1)
