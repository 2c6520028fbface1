"""Columns of categories, such as sex or smoking history, as one column of 0 and 1 for each category."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np
import pandas as pd

from mlwgpu.io.labels import label_key

MOST_CATEGORIES = 50
# Among many measurements, a few columns of text are other labels, which would give the target away.
LEAST_SHARE_OF_COLUMNS = 0.1


def needed_categories(features: Collection[str], columns: Collection[str]) -> dict[str, list[str]]:
    """The categories that a model's `features` name, for each of the `columns` that they were made from."""
    if not (candidates := sorted(name for name in features if "=" in name)):
        return {}
    by_case = {column.casefold(): column for column in columns if column}  # the ids' column may have no name
    needed: dict[str, list[str]] = {}
    for name in (name for name in candidates if name.casefold() not in by_case):
        cuts = (at for at, letter in enumerate(name) if letter == "=" and name[:at].casefold() in by_case)
        if (cut := next(cuts, None)) is not None:
            needed.setdefault(by_case[name[:cut].casefold()], []).append(name[cut + 1 :])
    return needed


def found_categories(texts: Mapping[str, pd.Series], n_columns: int) -> dict[str, list[str]]:
    """The categories of the text columns that have few enough, if such columns make this a clinical table."""
    found = {column: sorted(set(keys) - {""}) for column, keys in texts.items()}
    found = {
        column: categories
        for column, categories in found.items()
        if 2 <= len(categories) <= min(MOST_CATEGORIES, len(texts[column]) / 2)
    }
    return found if len(found) >= LEAST_SHARE_OF_COLUMNS * n_columns else {}


def category_keys(numbers: np.ndarray, text_at: np.ndarray, texts: Sequence[str]) -> pd.Series:
    """One column's cells, each in the spelling that its variants share, and "" where missing."""
    cells = pd.Series(numbers).map(lambda number: f"{number:g}", na_action="ignore").astype(object)
    cells.iloc[text_at] = texts
    return (
        cells.map({cell: label_key(cell) for cell in cells.dropna().unique()}).astype(object).where(cells.notna(), "")
    )


def indicators(texts: Mapping[str, pd.Series], categories: Mapping[str, Sequence[str]]) -> pd.DataFrame:
    """A cell that is missing, or of a new category, is 0 in all of its column's indicators."""
    pairs = ((column, category) for column in categories for category in categories[column])
    return pd.DataFrame({f"{column}={category}": texts[column] == category for column, category in pairs}, dtype=float)
