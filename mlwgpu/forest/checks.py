"""Checks of parameters, whose errors name the parameter and the value found."""

from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np


def is_whole(value: Any) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool)


def whole(name: str, value: Any, least: int = 1, most: int | None = None) -> int:
    if not is_whole(value) or value < least or (most is not None and value > most):
        wanted = f"at least {least}" if most is None else f"from {least} to {most:,}"
        raise ValueError(f"{name} must be a whole number, {wanted}; it is {value!r}.")
    return int(value)


def not_negative(name: str, value: Any) -> float:
    if not isinstance(value, Real) or not float(value) >= 0:
        raise ValueError(f"{name} must be a number, at least 0; it is {value!r}.")
    return float(value)


def one_of(name: str, value: Any, choices: Collection[Any]) -> Any:
    if not isinstance(value, str | None) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}; it is {value!r}.")
    return value


def flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise ValueError(f"{name} must be True or False; it is {value!r}.")
    return bool(value)


def listed(name: str, value: Any) -> list[Any]:
    if not isinstance(value, list | tuple):
        raise ValueError(f"{name} must be a list; it is {value!r}.")
    return list(value)


def count_or_share(name: str, value: Any, least: int, total: int, most_share: float = 1) -> float:
    """A whole number as it is, or a fraction as that share of `total`, unrounded."""
    if is_whole(value):
        return whole(name, value, least)
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 < float(value) <= most_share:
        raise ValueError(
            f"{name} must be a whole number of at least {least}, or a fraction in (0, {most_share:g}]; it is {value!r}."
        )
    return float(value) * total


def ensure(condition: Any, fault: str) -> None:
    if not condition:
        raise ValueError(fault)
