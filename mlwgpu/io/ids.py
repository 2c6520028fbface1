"""Sample ids: TCGA barcodes, and the ways in which one id is spelled in two files."""

import re
from collections.abc import Collection, Iterable
from typing import NamedTuple

_BARCODE = re.compile(
    r"(?:(TCGA)[\W_]?([A-Z0-9]{2})[\W_]?([A-Z0-9]{4})|(TARGET)[\W_]?([0-9]{2})[\W_]?([A-Z0-9]{6}))"
    r"(?:[\W_]?([0-9]{2})(?![0-9])(.*))?"
)
_PUNCTUATION = re.compile(r"[-._\s]+")
_WHOLE_NUMBER = re.compile(r"0*([1-9][0-9]*|0)(?:\.0+)?")


class Barcode(NamedTuple):
    """TCGA-A1-A0SH-01A-11R is patient TCGA-A1-A0SH, tissue 01 and aliquot A11R. A patient's barcode has no tissue."""

    patient: str
    tissue: str
    aliquot: str

    @property
    def is_normal(self) -> bool:
        """Codes 10 to 19 are normal tissue, and 20 to 29 are controls."""
        return self.tissue.startswith(("1", "2"))

    @property
    def sample(self) -> str:
        return f"{self.patient}-{self.tissue}" if self.tissue else self.patient


def parse_barcode(name: str) -> Barcode | None:
    match = name.startswith(("T", "t")) and _BARCODE.fullmatch(name.upper())
    if not match:
        return None
    *patient, tissue, aliquot = match.groups("")
    return Barcode("-".join(filter(None, patient)), tissue, _PUNCTUATION.sub("", aliquot))


def loose(name: str) -> str:
    """`name` without what R and spreadsheets change: case, punctuation, an X before a digit, leading zeros."""
    name = name.casefold()
    if name[:1] == "x" and name[1:2].isdigit():
        name = name[1:]
    if name[:1].isdigit() and (number := _WHOLE_NUMBER.fullmatch(name)):
        return number[1]
    return name if name.isalnum() else _PUNCTUATION.sub("-", name)


def rough_keys(names: Iterable[str]) -> set[str]:
    """Keys that two lists share if they are about the same people, whichever samples those gave."""
    return {barcode.patient if (barcode := parse_barcode(name)) else loose(name) for name in names if name}


class Keys(dict[str, str]):
    """Gives one key to the spellings of an id, except to spellings that some table uses for different samples."""

    def __init__(self, tables: Iterable[Collection[str]]) -> None:
        self._ambiguous: set[str] = set()
        for names in tables:
            spelled: dict[str, str] = {}
            for name in names:
                if spelled.setdefault(self[name], name) != name and not parse_barcode(name):
                    self._ambiguous.add(self[name])
        if self._ambiguous:
            self.clear()  # some keys were given before their clash was seen

    def __missing__(self, name: str) -> str:
        key = barcode.sample if (barcode := parse_barcode(name)) else loose(name)
        return self.setdefault(name, f"={name}" if key in self._ambiguous else key)
