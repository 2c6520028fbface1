import numpy as np
import pandas as pd
import pytest

from mlwgpu.survival import make_outcome
from mlwgpu.survival.outcomes import check_outcome, parse_events, parse_times


@pytest.mark.parametrize(
    "written",
    [
        [1, 0, 1],
        [True, False, True],
        ["1.0", "0.0", "1,0"],
        ["Dead", " alive ", "DEAD"],
        ["1:DECEASED", "0:LIVING", "1:DECEASED"],
        ["1:DEAD WITH TUMOR", "0:ALIVE OR DEAD TUMOR FREE", "1:DEAD WITH TUMOR"],
        ["Recurred/Progressed", "DiseaseFree", "1:Recurred/Progressed"],
        ["Yes", "no", "TRUE"],
    ],
)
def test_events_as_people_write_them(written):
    assert make_outcome([3, 2, 1], written)["event"].tolist() == [True, False, True]


def test_unknown_events_are_missing():
    np.testing.assert_equal(parse_events(["Dead", "[Not Available]", None, "'--", "Alive"]), [1, *[np.nan] * 3, 0])


@pytest.mark.parametrize(
    "written",
    [[1, 2], [0, 1, 2], [-1, 1], ["0:DECEASED", "1:LIVING"], ["D", "A"], pd.Series([0, 1], name="censorship")],
)
def test_an_ambiguous_coding_is_refused(written):
    with pytest.raises(ValueError, match=r"ambiguous.*event_values"):
        parse_events(written)


def test_event_values_settle_a_coding():
    assert parse_events([1.0, 2.0, 1.0], ["2"]).tolist() == [0, 1, 0]
    assert parse_events(pd.Series([0, 1], name="censored"), [0]).tolist() == [1, 0]
    with pytest.raises(ValueError, match="never take the value 'ded'"):
        parse_events(["Dead", "Alive"], ["Ded"])


@pytest.mark.parametrize("order", [["death", "contact"], ["contact", "death"]])
def test_two_time_columns_in_either_order(order):
    times = pd.DataFrame({"death": [50, None, 70, None, None], "contact": [None, 10, 65, 0, 30]})
    # The last patient died on an unknown day, which the last contact must not stand in for.
    np.testing.assert_equal(parse_times(times[order], np.array([1, 0, 1, 0, 1])), [50, 10, 70, 0, np.nan])


@pytest.mark.parametrize(
    ("time", "event", "message"),
    [
        ([1, -2], [1, 0], "negative"),
        ([1, np.inf], [1, 0], "infinite"),
        (["1", "soon"], [1, 0], "must be numbers, but hold 'soon'"),
        (pd.to_datetime(["2020-01-01", "2020-02-01"]), [1, 0], "plain numbers"),
        ([1, np.nan], [1, 0], "missing for 1 of the 2"),
        ([1, 2], [0, 0], "no events"),
        ([1, 2, 3], [1, 0], "3 times but 2 events"),
        (pd.DataFrame({"os": [5, 6], "pfs": [2, 3]}), [1, 0], "must be blank for patients without"),
    ],
)
def test_bad_outcomes_name_their_cause(time, event, message):
    with pytest.raises(ValueError, match=message):
        check_outcome((time, event))


def test_every_form_of_y_gives_the_same_outcome():
    expected = make_outcome([4.0, 2.0], [1, 0])
    theirs = np.array([(True, 4.0), (False, 2.0)], dtype=[("Status", bool), ("Days", float)])
    frame = pd.DataFrame({"event": [1, 0], "time": [4, 2]})
    for y in (expected, theirs, frame, frame[["time", "event"]], np.array([[4, 1], [2, 0]])):
        np.testing.assert_array_equal(check_outcome(y), expected)
    with pytest.raises(ValueError, match="make_outcome"):
        check_outcome([4.0, 2.0])
