"""Which rows of several tables are one sample, and which samples are one patient's."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from mlwgpu.io.clinical import Sheet
from mlwgpu.io.ids import Barcode, Keys, parse_barcode
from mlwgpu.io.labels import label_key
from mlwgpu.io.log import examples
from mlwgpu.io.names import find_column, find_columns


@dataclass(slots=True)
class Sample:
    id: str  # as the first table that has it spells it
    barcode: Barcode | None
    rows: dict[str, int] = field(default_factory=dict)  # its place in each table that has it
    patient: str | None = None  # where a barcode or a clinical file names one


def match_samples(tables: Mapping[str, Sequence[str]], keys: Keys) -> list[Sample]:
    """Join the tables' ids, in order of first appearance. A patient's barcode stands for the primary tumour."""
    barcodes = {name: [parse_barcode(written) for written in ids] for name, ids in tables.items()}
    primary = _primary_tumours([barcode for found in barcodes.values() for barcode in found])
    samples: list[Sample] = []
    aliquots: dict[str, list[Sample]] = defaultdict(list)
    for name, ids in tables.items():
        slots = [aliquots[primary.get(key, key)] for key in map(keys.__getitem__, ids)]
        waiting = list(range(len(ids)))
        for shared in (None, 1, 0) if samples else ():  # the same aliquot, then the same vial, then any of the sample
            waiting = [row for row in waiting if not _join(slots[row], name, row, barcodes[name][row], shared)]
        for row in waiting:
            barcode = barcodes[name][row]
            samples.append(Sample(ids[row], barcode, {name: row}, barcode.patient if barcode else None))
            slots[row].append(samples[-1])
    return samples


def _join(samples: list[Sample], table: str, row: int, barcode: Barcode | None, shared: int | None) -> bool:
    """Give a row to the first of `samples` that has none in this table, and whose aliquot starts the same way."""
    for sample in samples:
        if table not in sample.rows and _start(sample.barcode, shared) == _start(barcode, shared):
            sample.rows[table] = row
            if sample.barcode and not sample.barcode.tissue:
                sample.barcode = barcode
            return True
    return False


def _start(barcode: Barcode | None, length: int | None) -> str:
    return barcode.aliquot[:length] if barcode else ""


def _primary_tumours(barcodes: Sequence[Barcode | None]) -> dict[str, str]:
    """For each patient, the tumour sample with the lowest code."""
    tumours = sorted((code for code in barcodes if code and code.tissue and not code.is_normal), reverse=True)
    return {code.patient: code.sample for code in tumours}


class SheetIndex:
    """Finds each sample's rows in a sheet: its own, or else its patient's."""

    def __init__(self, sheet: Sheet, keys: Keys) -> None:
        self.sheet, self._keys = sheet, keys
        ids = sheet.frame.index.tolist()
        self._rows: dict[str, list[int]] = defaultdict(list)
        for row, name in enumerate(ids):
            self._rows[keys[name]].append(row)
        self._barcodes = [parse_barcode(name) for name in ids]
        self._primary = _primary_tumours(self._barcodes)

    def rows_of(self, sample: Sample) -> list[int]:
        if sample.barcode:
            return self._rows_of_barcode(sample.barcode)
        own = self._rows.get(self._keys[sample.id], [])
        if sample.patient is None or (own and not self.sheet.about_patients):
            return own
        return self._rows.get(self._keys[sample.patient], [])

    def _rows_of_barcode(self, barcode: Barcode) -> list[int]:
        fallback = barcode.patient if barcode.tissue else self._primary.get(barcode.patient, "")
        rows = self._rows.get(barcode.sample) or self._rows.get(fallback, [])
        return [row for row in rows if self._barcodes[row] == barcode] or rows

    def has(self, column: str) -> bool:
        return bool(find_columns(self.sheet.frame.columns, column))

    def cells(self, column: str) -> list[str]:
        return self.sheet.frame[find_column(self.sheet.frame.columns, column, self.sheet.source)].tolist()


def look_up(samples: Sequence[Sample], sheets: Sequence[SheetIndex], column: str, missing: set[str]) -> list[str]:
    """Each sample's cell in `column`. Where it has several rows, those that are not missing must agree."""
    columns = [(sheet, sheet.cells(column)) for sheet in sheets if sheet.has(column)]
    found = []
    for sample in samples:
        cells = [cells[row] for sheet, cells in columns for row in sheet.rows_of(sample)]
        given = [cell for cell in cells if cell.lower() not in missing]
        if len(given) > 1 and len(set(map(label_key, given))) > 1:
            sources = " and ".join(sheet.sheet.source for sheet, _ in columns)
            raise ValueError(
                f"{sample.id!r} comes more than once in {sources}, with conflicting values of {column!r}: "
                f"{examples(dict.fromkeys(given))}. Keep one."
            )
        found.append(given[0] if given else max(cells, default=""))
    return found
