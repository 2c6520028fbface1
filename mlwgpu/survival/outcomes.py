"""Survival outcomes: a time and an event for each patient, from the ways that people write them."""

import re
from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from mlwgpu.io.log import examples
from mlwgpu.io.numbers import MISSING_LABELS

OUTCOME = np.dtype([("event", bool), ("time", np.float64)])

_EVENT_WORDS = ["dead", "deceased", "died", "death", "expired", "event", "recurred", "recurrence"]
_EVENT_WORDS += ["relapse", "relapsed", "progressed", "progression", "recurred/progressed"]
_CENSORED_WORDS = ["alive", "living", "censored", "no event", "diseasefree", "disease free", "lost to follow up"]
_WORDS = dict.fromkeys(_EVENT_WORDS, 1.0) | dict.fromkeys(_CENSORED_WORDS, 0.0)
_FLAGS = dict.fromkeys(["1", "true", "yes", "y"], 1.0) | dict.fromkeys(["0", "false", "no", "n"], 0.0)
_NAMES_THE_OPPOSITE = re.compile("censor|alive|living|survived", re.IGNORECASE)
_WAY_OUT = "Say which values mean an event, with event_values (--event-value on the command line)."


def _plain(value: Any) -> str:
    """Lower case without brackets or dashes, so that `[Not Available]`, `'--` and 1.0 read as expected."""
    text = "" if pd.isna(value) else re.sub(r"[\s_\[\]']+|-(?!\d)", " ", str(value)).strip().lower()
    return re.sub(r"^(\d+)[.,]0*$", r"\1", text)


_UNKNOWN = {_plain(spelling) for spelling in MISSING_LABELS}


def _meaning(text: str) -> float | None:
    """1 for an event, 0 for none, None if unclear. cBioPortal's `1:DECEASED` must not contradict itself."""
    code, colon, word = (part.strip() for part in text.partition(":"))
    if not colon:
        return _WORDS.get(text, _FLAGS.get(text))
    flag = _FLAGS.get(code)
    return flag if _WORDS.get(word, flag) == flag else None


def parse_events(values: ArrayLike, event_values: Collection[Any] = ()) -> np.ndarray:
    """1.0 where the event happened, 0.0 where the patient was censored, and NaN where it is not known.

    Understands 1/0, true/false, yes/no, Dead/Alive and `1:DECEASED`. Any other coding, such as 1/2, needs
    `event_values`: the values that mean an event.
    """
    column = pd.Series(values)
    title = "The events" if column.name is None else f"The events in {column.name!r}"
    codes, distinct = pd.factorize(column)
    texts = [_plain(value) for value in distinct]
    known = [text for text in texts if text not in _UNKNOWN]
    if len(event_values):
        wanted = {_plain(value) for value in event_values}
        if absent := sorted(wanted - set(known)):
            raise ValueError(f"{title} never take the value {examples(absent)}. They hold {examples(distinct)}.")
        meanings = {text: float(text in wanted) for text in known}
    else:
        meanings = {text: meaning for text in known if (meaning := _meaning(text)) is not None}
        if len(meanings) < len(set(known)):
            raise ValueError(f"{title} have an ambiguous coding: {examples(distinct)}. {_WAY_OUT}")
        if _NAMES_THE_OPPOSITE.search(str(column.name)) and set(known) & set(_FLAGS):
            raise ValueError(f"{title} are ambiguous: by that name, 1 or yes may mark those with no event. {_WAY_OUT}")
    return np.array([*(meanings.get(text, np.nan) for text in texts), np.nan])[codes]


def _parse_time_column(column: pd.Series) -> np.ndarray:
    title = "The times" if column.name is None else f"The times in {column.name!r}"
    times = pd.to_numeric(column, errors="coerce").to_numpy(np.float64, na_value=np.nan)
    if words := [value for value in column[np.isnan(times)].unique() if _plain(value) not in _UNKNOWN]:
        raise ValueError(f"{title} must be numbers, but hold {examples(words)}.")
    if column.dtype.kind in "mM":
        raise ValueError(f"{title} must be plain numbers, such as days since diagnosis, not {column.dtype}.")
    if (bad := (times < 0) | np.isinf(times)).any():
        raise ValueError(
            f"{title} must not be negative or infinite, but are for {bad.sum()} of the patients: "
            f"{examples(column.index[bad])} (the first has {times[bad][0]:g})."
        )
    return times


def parse_times(values: ArrayLike, events: np.ndarray) -> np.ndarray:
    """Times from one column, or from TCGA's two (days to death, days to last follow-up) in either order."""
    columns = [pd.Series(values)] if np.ndim(values) == 1 else [column for _, column in pd.DataFrame(values).items()]
    if len(columns) not in (1, 2):
        raise ValueError(f"Times take one column, or two (time of event, time of last contact), not {len(columns)}.")
    if len(columns[0]) != len(events):
        raise ValueError(f"There are {len(columns[0])} times but {len(events)} events.")
    times = [_parse_time_column(column) for column in columns]
    if len(times) == 1:
        return times[0]
    # Only the event's own column is blank for everyone who had no event.
    of_event, of_contact = sorted(times, key=lambda t: ((t[events == 0] > 0).sum(), np.isnan(t[events == 1]).sum()))
    if (both := (events == 0) & (of_event > 0)).any():
        raise ValueError(
            f"One of the time columns {columns[0].name!r} and {columns[1].name!r} must be blank for patients without "
            f"an event, but neither is: see {examples(columns[0].index[both])}."
        )
    return np.where(events == 1, of_event, of_contact)


def make_outcome(time: ArrayLike, event: ArrayLike, event_values: Collection[Any] = ()) -> np.ndarray:
    """The `y` of survival models: a structured array with the fields `event` and `time`, as in scikit-survival."""
    events = parse_events(event, event_values)
    times = parse_times(time, events)
    if (unknown := np.isnan(times) | np.isnan(events)).any():
        raise ValueError(f"The time or the event is missing for {unknown.sum()} of the {len(times)} patients.")
    outcome = np.empty(len(times), OUTCOME)
    outcome["event"], outcome["time"] = events == 1, times
    return outcome


def check_outcome(y: Any, n_patients: int | None = None) -> np.ndarray:
    """An outcome with at least one event, from a structured array, a (time, event) pair or those two columns."""
    if isinstance(y, np.ndarray) and y.dtype.names:
        y = pd.DataFrame(y)
    if isinstance(y, tuple) and len(y) == 2:
        time, event = y
    elif np.ndim(y) == 2 and np.shape(y)[1] == 2:
        time, event = (column for _, column in pd.DataFrame(y).items())
        if time.dtype == bool or time.name == "event":
            time, event = event, time
    else:
        raise ValueError("y must hold a time and an event for each patient: use make_outcome(time, event).")
    outcome = make_outcome(time, event)
    if n_patients is not None and len(outcome) != n_patients:
        raise ValueError(f"There are {n_patients} patients but {len(outcome)} outcomes.")
    if not outcome["event"].any():
        raise ValueError(f"There are no events: all {len(outcome)} patients are censored.")
    return outcome


def status_at(y: np.ndarray, horizon: float) -> tuple[np.ndarray, np.ndarray]:
    """Masks of cases, who had the event by the horizon, and controls, who were followed beyond it."""
    return y["event"] & (y["time"] <= horizon), y["time"] > horizon


def median_event_time(y: np.ndarray) -> float:
    return float(np.median(y["time"][y["event"]]))
