"""Damaged and oversized files give a ValueError, never another error, a hang or a runaway allocation."""

import contextlib
import gzip
import random
import tracemalloc
import zipfile

import numpy as np
import pandas as pd
import pytest

from mlwgpu import read_table
from mlwgpu.io import limits
from mlwgpu.io.cohort import read_cohort
from mlwgpu.io.gene_sets import read_gmt
from mlwgpu.io.log import ReadLog
from mlwgpu.io.tables import read_text_table
from tests.io.files import CLEAN, FIREHOSE, GCT, GEO, tabs, write

SEEDS = {
    "plain.csv": CLEAN,
    "labelled.csv": 'Title\nid;patient;y;x\n"s1";p;a;1,5\ns2;p;b;2\nTCGA-AA-0001-01;q;a;\n',
    "genes.tsv": tabs("gene Description s1 s2 s3", "y _ a b a", "g1 first 1 2 3", "g1 again 4 5 6"),
    "values.gct": GCT,
    "annotated.gct": tabs("#1.3", "1 2 1 1", "id gene s1 s2", "y na a b", "p1 G 0.5 1.5"),
    "series.txt": GEO.replace("sex", "y"),
    "firehose.txt": FIREHOSE,
    "counts.tsv": tabs("gene_id tpm_unstranded", "N_unmapped _", "ENSG1 3", "ENSG2 4"),
    "sheet.tsv": tabs("File~ID File~Name Sample~ID y", "1 data.csv s1 a"),
    "classes.cls": "3 2 1\n# a b\n0 1 0\n",
    "sets.gmt": tabs("A url x y", "B url z"),
}
PIECES = [*"\t,; \n\r\"'#!.-0\0é²٣", "", "NA", "id", "y", "1e999", "9" * 30, "gene", "total", "\n\n", "s1", "\ufeff"]


def mutate(text, rng):
    for _ in range(rng.randint(1, 4)):
        start = rng.randrange(len(text) + 1)
        end = start + rng.choice([0, 1, 1, 3, 12, 200])
        text = text[:start] + rng.choice([rng.choice(PIECES), rng.choice(PIECES), 2 * text[start:end]]) + text[end:]
    return text


def read_in_every_way(path, data):
    with contextlib.suppress(ValueError):
        frame = read_table(path, log=ReadLog())
        assert frame.index.is_unique and frame.columns.is_unique and not np.isinf(frame.to_numpy()).any()
    for read in (
        lambda: read_text_table(path),
        lambda: read_gmt(path),
        lambda: read_cohort({"m": path}, target="y"),
        lambda: read_cohort({"m": data}, path, target="y"),
    ):
        try:
            read()
        except ValueError as error:
            # A library's own ValueError would name neither the file nor the column.
            assert any(name in str(error) for name in (path.name, data.name, "'y'", "normal", "m data")), error


@pytest.mark.parametrize("name", SEEDS)
def test_mutated_files_are_read_or_refused(tmp_path, name):
    rng, data = random.Random(name), write(tmp_path, CLEAN, "data.csv")
    for _ in range(40):
        read_in_every_way(write(tmp_path, mutate(SEEDS[name], rng), name), data)


@pytest.mark.parametrize(
    ("limit", "value", "message"),
    [
        ("MAX_ROWS", 2, "rows; the limit is 2"),
        ("MAX_COLUMNS", 2, "columns; the limit is 2"),
        ("MAX_CELLS", 5, "cells; the limit is 5"),
        ("MAX_LINE_CHARACTERS", 5, "longer than the limit"),
        ("MAX_UNPACKED_BYTES", 5, "more than the limit"),
        ("MAX_TEXT_CELLS", -1, "cells to read as text"),
    ],
)
def test_each_limit_is_enforced(tmp_path, monkeypatch, limit, value, message):
    monkeypatch.setattr(limits, limit, value)
    with pytest.raises(ValueError, match=message):
        read_table(write(tmp_path, CLEAN))


def peak_while_refusing(path, message):
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match=message):
            read_table(path)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("filler", [b"0", b",", b" " * 999 + b"\n"], ids=["one cell", "one row", "blank rows"])
def test_a_gzip_bomb_is_refused_early(tmp_path, filler):
    bomb = gzip.compress(b"id,a\n") + gzip.compress(filler * (2**22 // len(filler))) * 1000  # 4 GB
    assert peak_while_refusing(write(tmp_path, bomb, "t.csv.gz"), "limit") < 4 * limits.MAX_LINE_CHARACTERS


def test_stated_sizes_allocate_nothing(tmp_path):
    gct = write(tmp_path, GCT.replace("2\t3\nNAME", f"{10**12}\t3\nNAME"), "t.gct")
    assert peak_while_refusing(gct, "limit") < 2**22
    with zipfile.ZipFile(tmp_path / "t.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", bytes(limits.HARMLESS_BYTES + 1))
    assert peak_while_refusing(tmp_path / "t.xlsx", "times its size") < 2**22


def test_one_long_text_repeated_in_a_parquet_file_is_refused(tmp_path):
    column = pd.Categorical.from_codes(np.zeros(100_000, int), ["x" * 100_000])  # 10 GB once written out
    pd.DataFrame({"id": column, "a": 0.5}).to_parquet(tmp_path / "t.parquet")
    with pytest.raises(ValueError, match="times its size"):
        read_table(tmp_path / "t.parquet")
