"""Pathway enrichment: does a list hold more members of a set than chance would put there?"""

import warnings
from collections import Counter
from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd
from scipy.stats import false_discovery_control, hypergeom


def enrich(query: Iterable[str], sets: Mapping[str, Iterable[str]], universe: Iterable[str]) -> pd.DataFrame:
    """One-sided hypergeometric tests, adjusted by Benjamini-Hochberg: one row a set, by ascending p.

    `universe` is everything that could have been in `query`, such as all the genes measured. Only its names count,
    and a set with none of them is not tested. The columns are set, size, overlap, expected, fold, p, adjusted_p
    and members (the overlap's names, as a list).
    """
    known = _Universe(universe)
    chosen = _within(known, query)
    members = {name: known.find(items) for name, items in sets.items()}
    members = {name: found for name, found in members.items() if found}
    if not members:
        raise ValueError(f"No set has a member in the universe ({known.examples}). Do they use the same kind of name?")

    hits = [sorted(found & chosen) for found in members.values()]
    size, overlap = np.array([len(found) for found in members.values()]), np.array([len(hit) for hit in hits])
    expected = size * len(chosen) / len(known.names)
    p = np.clip(hypergeom.sf(overlap - 1, len(known.names), size, len(chosen)), 0, 1)
    table = pd.DataFrame({"set": list(members), "size": size, "overlap": overlap, "expected": expected})
    table = table.assign(fold=overlap / expected, p=p, adjusted_p=false_discovery_control(p), members=hits)
    return table.sort_values("p", kind="stable", ignore_index=True)


class _Universe:
    """Finds names in any letter case, unless case alone tells two of its names apart."""

    def __init__(self, names: Iterable[str]) -> None:
        self.names = set(_cleaned(names))
        if not self.names:
            raise ValueError("The universe is empty.")
        spellings = Counter(name.casefold() for name in self.names)
        self.by_folded = {name.casefold(): name for name in self.names if spellings[name.casefold()] == 1}
        self.examples = ", ".join(sorted(self.names)[:3])

    def spelling(self, name: str) -> str | None:
        return name if name in self.names else self.by_folded.get(name.casefold())

    def find(self, names: Iterable[str]) -> set[str]:
        given = set(_listed(names))
        respelt = {found for name in _cleaned(given - self.names) if (found := self.spelling(name))}
        return (given & self.names) | respelt


def _within(known: _Universe, query: Iterable[str]) -> set[str]:
    names = _cleaned(query)
    if not names:
        raise ValueError("The list to test is empty.")
    outside = [name for name in names if known.spelling(name) is None]
    if len(outside) == len(names):
        raise ValueError(f"No name of the list ({', '.join(names[:3])}) is in the universe ({known.examples}).")
    if outside:
        listed = ", ".join(outside[:10]) + (", ..." if len(outside) > 10 else "")
        warnings.warn(
            f"Not in the universe, so left out: {len(outside)} of {len(names)} names ({listed}).", stacklevel=3
        )
    return known.find(names)


def _listed(names: Iterable[str]) -> Iterable[str]:
    if isinstance(names, str):
        raise ValueError(f"Expected a list of names, and got the single text {names[:40]!r}.")
    return names


def _cleaned(names: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(text for name in _listed(names) if not pd.isna(name) and (text := str(name).strip())))
