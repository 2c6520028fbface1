"""SMILES to molecules: which can be read, and which rows are the same molecule."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from mlwgpu.extras import require

MAX_ATOMS = 1_000  # other than hydrogen; several descriptors take cubic time in them
MAX_SMILES_LENGTH = 20 * MAX_ATOMS
MAX_WALKS = 10**8  # of ten bonds; some descriptors list every such path. A fullerene has 3.5 million walks.


@dataclass(frozen=True)
class Molecule:
    """One row's molecule. If its SMILES could not be read, only `problem` is filled."""

    smiles: str = ""  # canonical, without stereochemistry, which no 2-D descriptor reads
    key: str = ""
    problem: str = ""


def parse_smiles(texts: Iterable[object]) -> list[Molecule]:
    """One molecule for each text, in order."""
    chem = require("rdkit.Chem", "hierarchy")
    with require("rdkit.rdBase", "hierarchy").BlockLogs():
        return [_parse(chem, text.strip() if isinstance(text, str) else "") for text in texts]


def _parse(chem: Any, text: str) -> Molecule:
    if not text:
        return Molecule(problem="the SMILES is empty")
    if len(text) > MAX_SMILES_LENGTH:
        return Molecule(problem=f"the SMILES has {len(text):,} characters, and the limit is {MAX_SMILES_LENGTH:,}")
    settings = chem.SmilesParserParams()
    settings.parseName = False  # otherwise "CC O" is read as ethane, named O
    settings.sanitize = False
    # RDKit trims characters outside ASCII from both ends, and would read "CCО" with a Cyrillic O as ethane.
    mol = chem.MolFromSmiles(text, settings) if text.isascii() and text.isprintable() else None
    if mol is None:
        return Molecule(problem=f"{text[:60]!r} is not SMILES")
    if (atoms := sum(atom.GetAtomicNum() != 1 for atom in mol.GetAtoms())) > MAX_ATOMS:
        return Molecule(problem=f"the molecule has {atoms:,} atoms, and the limit is {MAX_ATOMS:,}")
    try:
        mol = chem.RemoveHs(mol, sanitize=True)
    except chem.MolSanitizeException as error:
        return Molecule(problem=f"{text[:60]!r} is not a possible molecule ({str(error).strip()})")
    if _count_walks(chem.GetAdjacencyMatrix(mol)) > MAX_WALKS:
        return Molecule(problem=f"{text[:60]!r} has atoms with too many bonds for its descriptors to be computed")
    chem.RemoveStereochemistry(mol)
    for atom in mol.GetAtoms():
        atom.SetAtomMapNum(0)
    smiles = chem.MolToSmiles(mol)
    # An InChIKey's first block is the skeleton: stereoisomers, tautomers and charge states share it, and so a fold.
    return Molecule(smiles, chem.MolToInchiKey(mol).split("-")[0] or smiles)


def _count_walks(bonded: np.ndarray) -> float:
    walks = np.ones(len(bonded))
    for _ in range(10):
        walks = bonded @ walks
    return walks.sum()
