"""Class labels: the spellings of "missing", variants of one label, and the user's merges."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import pandas as pd

from mlwgpu.io.log import ReadLog, examples
from mlwgpu.io.numbers import MISSING_LABELS, folded
from mlwgpu.io.options import ReadOptions

Merges = Mapping[str, Sequence[str]]

# In AA, Aa and aaBb, letter case is the meaning. II and XX are not such pairs.
_GENOTYPE = re.compile(r"(?:([a-hj-wyz])/?\1)+", re.IGNORECASE)


def parse_merges(rules: Iterable[str]) -> dict[str, list[str]]:
    """Read rules such as "I=IA,IB"."""
    merges: dict[str, list[str]] = {}
    for rule in rules:
        # The = in a label such as <=50K is not the rule's.
        name, *rest = re.split(r"(?<=[^<>])=", rule, maxsplit=1)
        members = [member.strip() for member in "".join(rest).split(",") if member.strip()]
        if not name.strip() or not members:
            raise ValueError(f"The merge {rule!r} should read NEW=OLD,OLD, as in 'I=IA,IB'.")
        merges.setdefault(name.strip(), []).extend(members)
    return merges


def missing_spellings(options: ReadOptions) -> set[str]:
    """In lower case."""
    return folded([*MISSING_LABELS, *options.missing]) - folded(options.not_missing)


def label_key(label: str) -> str:
    """What variants of one label share: they differ in letter case, spacing or a full stop, or as 1 does from 1.0."""
    key = " ".join(unicodedata.normalize("NFKC", label).split())
    key = re.sub(r"^(-?\d+)[.,]0$", r"\1", key).removesuffix(".")
    return key if _GENOTYPE.fullmatch(key) else key.casefold()


def clean_labels(
    texts: pd.Series,
    *,
    merge: Merges | None = None,
    drop: Sequence[str] = (),
    options: ReadOptions | None = None,
    log: ReadLog | None = None,
    source: str = "labels",
) -> pd.Series:
    """One spelling for each class, and NaN where the label is missing or dropped. Dropped samples go in the log."""
    log = log or ReadLog()
    written = ["" if pd.isna(text) else str(text).strip() for text in texts]
    counts = Counter(written)
    missing = missing_spellings(options or ReadOptions())
    absent = {text: count for text, count in counts.items() if text.lower() in missing}
    merged = _merged(list(counts), merge or {}, absent, source, log)
    log.count_missing(source, {text: count for text, count in absent.items() if text not in merged})
    others = Counter({text: count for text, count in counts.items() if text not in absent and text not in merged})
    classes = merged | _commonest_spellings(others, source, log)
    for unwanted in [drop] if isinstance(drop, str) else drop:
        gone = {text for text in counts if _rule_key(unwanted) in (_rule_key(text), _rule_key(classes.get(text, text)))}
        if not gone:
            raise ValueError(f"There is no label {unwanted!r} to drop. {source} has {examples(sorted(counts), 20)}.")
        samples = (name for name, text in zip(texts.index, written, strict=True) if text in gone and text in classes)
        log.drop("sample", source, f"its label {unwanted!r} was dropped on request", samples)
        classes = {text: name for text, name in classes.items() if text not in gone}
    return pd.Series([classes.get(text, np.nan) for text in written], texts.index, dtype=object, name=texts.name)


def _rule_key(label: str) -> str:
    """In a rule, IA also means Stage IA."""
    return label_key(label).removeprefix("stage ")


def _merged(labels: list[str], merge: Merges, absent: Mapping[str, int], source: str, log: ReadLog) -> dict[str, str]:
    """The new name of each label that a rule names. An exact spelling wins, so rules can keep Her2 apart from HER2."""
    rules = {name: [members] if isinstance(members, str) else list(members) for name, members in merge.items()}
    merged = {}
    for label in labels:
        exact = [name for name, members in rules.items() if label in members]
        near = [name for name, members in rules.items() if _rule_key(label) in map(_rule_key, members)]
        itself = [name for name in rules if _rule_key(label) == _rule_key(name) and label not in absent]
        names = exact or near or itself
        if len(names) > 1:
            raise ValueError(f"The label {label!r} is in more than one merge: {examples(names)}.")
        if names:
            merged[label] = names[0]
    for name, members in rules.items():
        if not (joined := [label for label in merged if merged[label] == name]):
            raise ValueError(f"There is no label {examples(members)} to merge. {source} has {examples(labels, 20)}.")
        log.changes.append(f"{source}: {examples(sorted(joined), 20)} became {name!r}.")
    return merged


def _commonest_spellings(counts: Counter[str], source: str, log: ReadLog) -> dict[str, str]:
    variants: dict[str, list[str]] = {}
    for text in sorted(counts, key=lambda text: (-counts[text], text)):
        variants.setdefault(label_key(text), []).append(text)
    for usual, *others in variants.values():
        if others:
            log.changes.append(f"{source}: {examples(others)} was read as {usual!r}.")
    return {text: spellings[0] for spellings in variants.values() for text in spellings}
