"""A user's list of molecules: which rows can be used, why the others cannot, and their descriptors."""

import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd

from mlwgpu.hierarchy.descriptors import compute_descriptors
from mlwgpu.hierarchy.molecules import parse_smiles
from mlwgpu.hierarchy.significance import Filter
from mlwgpu.io.atomic import PathLike
from mlwgpu.io.labels import clean_labels
from mlwgpu.io.log import examples
from mlwgpu.io.names import find_column, find_columns, squash
from mlwgpu.io.numbers import to_numbers
from mlwgpu.io.options import ReadOptions
from mlwgpu.io.sources import Source
from mlwgpu.io.tables import read_table, read_text_table

NAME_HEADINGS = ("name", "id", "metabolite", "compound", "molecule")
FILTERED = "not altered: it fails the p-value or fold-change filter"
_ROWS_IN_A_WARNING = 10


@dataclass(frozen=True)
class Columns:
    """The headings that a user named."""

    smiles: str | None = None
    target: str | None = None
    p_value: str | None = None
    fold_change: str | None = None


@dataclass
class MoleculeList:
    """`rows` is indexed by the file's row numbers, and has the columns name, smiles, molecule, label and problem.

    Rows with the same `molecule` are one molecule. A row with a `problem` is left out, and stays in `rows`.
    """

    source: str
    rows: pd.DataFrame
    padel: pd.DataFrame | None = None  # by name

    @property
    def kept(self) -> pd.DataFrame:
        return self.rows[self.rows["problem"] == ""]

    @property
    def left_out(self) -> pd.DataFrame:
        return self.rows.loc[self.rows["problem"] != "", ["name", "problem"]]

    def leave_out(self, which: pd.Series, problem: str) -> None:
        """A row keeps its first problem."""
        self.rows.loc[which & (self.rows["problem"] == ""), "problem"] = problem

    def warn_of_problems(self) -> None:
        """Warns of each row left out, unless the user's own filter did it. Having no row left is an error."""
        faults = self.left_out[self.left_out["problem"] != FILTERED]["problem"]
        shown = faults if len(faults) else self.left_out["problem"]
        listed = "".join(f"\n  row {row}: {problem}" for row, problem in shown.head(_ROWS_IN_A_WARNING).items())
        listed += "\n  The results list the others." * (len(faults) > _ROWS_IN_A_WARNING and len(self.kept) > 0)
        if self.kept.empty:
            raise ValueError(f"None of the {len(self.rows)} rows of {self.source} can be used.{listed}")
        if len(faults):
            warnings.warn(f"Left out of {self.source}: {len(faults)} of {len(self.rows)} rows.{listed}", stacklevel=2)

    def descriptors(self, cache: bool = True, n_jobs: int | None = -1, verbose: bool = False) -> pd.DataFrame:
        """One row for each of `kept`."""
        if self.padel is not None:
            return self.padel.loc[self.kept["name"]]
        return compute_descriptors(self.kept["smiles"].tolist(), cache, n_jobs, verbose)


def read_molecules(
    path: PathLike,
    columns: Columns,
    padel: PathLike | None = None,
    altered: Filter | None = None,
    options: ReadOptions | None = None,
    filter_if_possible: bool = False,
) -> MoleculeList:
    """Reads a table with a row a molecule. `padel` is PaDEL's CSV, whose `Name` column holds this table's names.

    With `filter_if_possible`, a table without the p-value or fold-change column is taken as filtered already.
    """
    if columns.smiles is None and padel is None:
        raise ValueError("Name the column of SMILES with --smiles, or give PaDEL's descriptors with --padel.")
    table, source, options = read_text_table(path), Source.of(path).name, options or ReadOptions()
    optional = ("p_value", "fold_change") if filter_if_possible else ()
    headings = {
        role: find_column(table.columns, name, source)
        for role, name in vars(columns).items()
        if name is not None and (role not in optional or find_columns(table.columns, name))
    }
    names = _names(table, list(headings.values()), options.id_column, source)
    rows = pd.DataFrame({"name": names, "smiles": "", "molecule": "", "label": "", "problem": ""}, dtype=object)
    molecules = MoleculeList(source, rows.rename_axis("row"))

    if "smiles" in headings:
        parsed = parse_smiles(table[headings["smiles"]])
        molecules.rows[["smiles", "molecule", "problem"]] = [[one.smiles, one.key, one.problem] for one in parsed]
    if padel is not None:
        _add_padel(molecules, padel, list(headings.values()), options)
    if "target" in headings:
        molecules.rows["label"] = clean_labels(table[headings["target"]], options=options, source=source)
        molecules.leave_out(molecules.rows["label"].isna(), "it has no label")
    evidence: dict[str, pd.Series] = {
        role: table[headings[role]] for role in ("p_value", "fold_change") if role in headings
    }
    if evidence:
        _keep_altered(molecules, evidence, altered or Filter(), options)
    return molecules


def _names(table: pd.DataFrame, taken: list[str], id_column: str | None, source: str) -> pd.Series:
    """The column asked for, or one headed like a name, or the first that has no other job."""
    spare = [at for at, heading in enumerate(table.columns) if heading not in taken]
    headed = [at for wanted in NAME_HEADINGS for at in spare if squash(table.columns[at]) == wanted]
    if id_column is not None:
        names = table[find_column(table.columns, id_column, source)]
    else:
        names = table.iloc[:, (headed or spare)[0]] if spare else pd.Series("", table.index, dtype=object)
    return names.where(names != "", "row " + table.index.astype(str))


def _add_padel(molecules: MoleculeList, path: PathLike, not_descriptors: list[str], options: ReadOptions) -> None:
    """The list may be PaDEL's file itself, with a label added; the columns that the user named are no descriptors."""
    reading = {**vars(options), "samples_in": "rows", "id_column": options.id_column or "Name"}
    padel = molecules.padel = read_table(path, ignore=not_descriptors, **reading)
    names = molecules.rows["name"]
    if not names.isin(padel.index).any():
        raise ValueError(
            f"No name in {molecules.source} ({examples(names, 3)}) is in {Source.of(path).name} "
            f"({examples(padel.index, 3)}). Say which column holds PaDEL's names with --id-column."
        )
    molecules.leave_out(~names.isin(padel.index[padel.notna().any(axis=1)]), "PaDEL's file has no values for its name")
    if not molecules.rows["molecule"].any():  # without SMILES, equal descriptors are what makes one molecule
        molecules.rows["molecule"] = names.map(pd.util.hash_pandas_object(padel, index=False).astype(str))


def _keep_altered(
    molecules: MoleculeList, evidence: dict[str, pd.Series], altered: Filter, options: ReadOptions
) -> None:
    numbers = {role: _bounds(texts, options, molecules.source) for role, texts in evidence.items()}
    molecules.leave_out(pd.DataFrame(numbers).isna().any(axis=1), "its p-value or fold change is missing")
    passed = altered.keeps(numbers.get("p_value"), numbers.get("fold_change"))
    molecules.leave_out(pd.Series(~passed, molecules.rows.index), FILTERED)


def _bounds(texts: pd.Series, options: ReadOptions, source: str) -> pd.Series:
    """Published tables write <0.001 and >0.05. Each is read as the nearest number that it allows."""
    values = to_numbers(texts.str.lstrip("<>≤≥= "), options, source)
    values[texts.str.fullmatch(r"\+?inf(?:inity)?", case=False)] = np.inf  # absent from the controls, not missing
    side = np.select([texts.str.match("<[^=]"), texts.str.match(">[^=]")], [-np.inf, np.inf], values)
    return np.nextafter(values, side)
