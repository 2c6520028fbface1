"""The values that a model file can hold beyond JSON's own: how each kind is taken apart, and built again.

Names and fields are the file format. Add kinds, and never change one.
"""

import datetime
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.lib.format import descr_to_dtype, dtype_to_descr

TWISTER_WORDS = 624


class Kind(NamedTuple):
    name: str
    types: tuple[type, ...]
    take_apart: Callable[[Any], Iterable]
    build: Callable[..., Any]
    shared: bool = False  # stored once, however many objects hold it


def kind_of(value: Any) -> Kind | None:
    """None for a subclass of a known type, since it may hold more than that type's fields."""
    if type(value) is np.ndarray and value.dtype.hasobject:
        return _OBJECTS
    family = next((base for base in (np.generic, pd.Index, Path) if isinstance(value, base)), type(value))
    return _KIND_OF_TYPE.get(family)


def _split_array(array: np.ndarray) -> tuple:
    """The bytes come as a memoryview, which the writer stores as a tensor."""
    order: Any = "F" if np.isfortran(array) else "C"  # kept, since BLAS rounds differently by layout
    array = np.asarray(array, dtype=array.dtype.newbyteorder("<"))
    return dtype_to_descr(array.dtype), list(array.shape), order, array.ravel(order).view(np.uint8).data


def _build_array(description: Any, shape: list[int], order: Any, data: np.ndarray) -> np.ndarray:
    array = data.view(descr_to_dtype(description)).reshape(shape, order=order)  # `view` refuses to forge objects
    _check_items(array)
    return array if array.flags.aligned and array.dtype.isnative else array.astype(array.dtype.newbyteorder("="))


def _check_items(array: np.ndarray) -> None:
    """Not every pattern of bits is a boolean or a character."""
    for field in array.dtype.names or ():
        _check_items(array[field])
    if array.dtype.kind in "bU":
        unit, largest = ("u1", 1) if array.dtype.kind == "b" else (f"{array.dtype.byteorder}u4", sys.maxunicode)
        if array.ravel().view(unit).max(initial=0) > largest:
            raise ValueError(f"An array of {array.dtype} holds bytes that are no such values.")
    if array.dtype.char in "gG" and array.dtype.itemsize > 8:
        raise ValueError("Long doubles differ between processors, so a model file cannot hold them.")


def _split_scalar(scalar: np.generic) -> tuple:
    description, _, _, data = _split_array(np.asarray(scalar))
    return description, data.hex()


def _build_scalar(description: Any, digits: str) -> Any:
    return _build_array(description, [], "C", np.frombuffer(bytearray.fromhex(digits), np.uint8))[()]


def _build_objects(shape: list[int], items: list) -> np.ndarray:
    return np.fromiter(items, dtype=object, count=len(items)).reshape(shape)


def _split_random_state(generator: np.random.RandomState) -> tuple:
    state = generator.get_state(legacy=False)
    if state["bit_generator"] != "MT19937":
        raise ValueError(f"A RandomState on {state['bit_generator']} cannot be stored. Use an integer seed.")
    return state["state"]["key"], int(state["state"]["pos"]), state["has_gauss"], state["gauss"]


def _build_random_state(key: np.ndarray, position: int, has_gauss: int, gauss: float) -> np.random.RandomState:
    if not 0 <= position <= TWISTER_WORDS:  # NumPy would read there unchecked
        raise ValueError(f"A RandomState's position is {position}, outside 0 to {TWISTER_WORDS}.")
    generator = np.random.RandomState()
    generator.set_state(("MT19937", key, position, has_gauss, gauss))
    return generator


def _split_index(index: pd.Index) -> tuple:
    """One (values, dtype, name) for each level."""
    levels = (index.get_level_values(number) for number in range(index.nlevels))
    return tuple([_plain_values(level), _portable_dtype(level.dtype), level.name] for level in levels)


def _plain_values(level: pd.Index) -> np.ndarray:
    return level.to_numpy(dtype=None if isinstance(level.dtype, np.dtype) else object)


def _portable_dtype(dtype: Any) -> Any:
    return dtype if isinstance(dtype, pd.CategoricalDtype) else str(dtype)


def _build_index(*fields: list) -> pd.Index:
    levels = [_build_level(*level) for level in fields]
    return levels[0] if len(levels) == 1 else pd.MultiIndex.from_arrays(levels)


def _build_level(values: np.ndarray, dtype: Any, name: Any) -> pd.Index:
    if values.ndim != 1 or (isinstance(dtype := pd.api.types.pandas_dtype(dtype), np.dtype) and dtype.itemsize > 16):
        raise ValueError(f"No index has values of shape {values.shape} and type {dtype}.")
    return pd.Index(values, dtype=dtype, name=name)


def _build_categories(categories: pd.Index | None, ordered: bool) -> pd.CategoricalDtype:
    if not isinstance(categories, pd.Index | None):
        raise ValueError("Its categories are not an index.")
    return pd.CategoricalDtype(categories, ordered)


def _iso(moment: datetime.date) -> list[str]:
    return [moment.isoformat()]


_OBJECTS = Kind("objects", (), lambda array: [list(array.shape), array.ravel().tolist()], _build_objects, shared=True)

KINDS = (
    Kind("float", (float,), lambda value: [repr(value)], float),
    Kind("bytes", (bytes,), lambda value: [value.hex()], bytes.fromhex),
    Kind("set", (set,), lambda items: sorted(items, key=repr), lambda *items: set(items)),
    Kind("frozenset", (frozenset,), lambda items: sorted(items, key=repr), lambda *items: frozenset(items)),
    Kind("slice", (slice,), lambda value: [value.start, value.stop, value.step], slice),
    Kind("path", (Path,), lambda path: [path.as_posix()], Path),
    Kind("date", (datetime.date,), _iso, datetime.date.fromisoformat),
    Kind("datetime", (datetime.datetime,), _iso, datetime.datetime.fromisoformat),
    Kind("array", (np.ndarray, np.memmap), _split_array, _build_array, shared=True),
    _OBJECTS,
    Kind("scalar", (np.generic,), _split_scalar, _build_scalar),
    Kind("random_state", (np.random.RandomState,), _split_random_state, _build_random_state, shared=True),
    Kind("index", (pd.Index,), _split_index, _build_index, shared=True),
    Kind("categories", (pd.CategoricalDtype,), lambda dtype: [dtype.categories, dtype.ordered], _build_categories),
    Kind("interval", (pd.Interval,), lambda value: [value.left, value.right, value.closed], pd.Interval),
    Kind("timestamp", (pd.Timestamp, type(pd.NaT)), _iso, pd.Timestamp),
    Kind("na", (type(pd.NA),), lambda _: [], lambda: pd.NA),
)
_KIND_OF_TYPE = {cls: kind for kind in KINDS for cls in kind.types}
