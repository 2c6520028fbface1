import bz2
import gzip
import lzma
import zipfile

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

from mlwgpu import read_table
from mlwgpu.io import limits, matrix
from mlwgpu.io.log import ReadLog
from mlwgpu.io.tables import align_columns, read_text_table
from tests.io.files import CLEAN, EXPECTED, dropped, write

HEADER, BODY = CLEAN.split("\n", 1)
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")
SAME_TABLE = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": SEMICOLONS,
    "decimal commas and tabs": SEMICOLONS.replace(";", "\t"),
    "decimal commas in quotes": 'id,g1,g2,g3\ns1,"1,5","-0,25",1200\ns2,"2,25",,35\ns3,"1,0E-05","4,5",0\n',
    "grouped with commas": CLEAN.replace("1200", '"1,200"'),
    "grouped with points": SEMICOLONS.replace("1200", "1.200,0"),
    "grouped with spaces": SEMICOLONS.replace("1200", "1\u202f200"),
    "Excel's separator line": "sep=;\n" + SEMICOLONS,
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last newline": CLEAN.rstrip(),
    "titles": "Expression data\nExported Monday, by the lab\n\n" + CLEAN,
    "many titles": "Expression data\n" * 6 + CLEAN,
    "padded titles": "Expression data,,,\nStudy:,lung,,\n,,,\n" + CLEAN,
    "title as wide as the table": "Lung study, batch one, normalised, final\n" + CLEAN,
    "comments": "# made by a script, v2, today, here\n" + HEADER + "\n# a remark\n" + BODY,
    "commented header": "# " + CLEAN,
    "empty rows": "\n" + CLEAN.replace("\n", "\n\n,,,\n"),
    "stray spaces": CLEAN.replace(",", " , ").replace("\n", "\u00a0\n"),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators below the header": HEADER + "\n" + BODY.replace("\n", ",\n"),
    "trailing separator in the header": HEADER + ",\n" + BODY,
    "a remark beside one row": HEADER + "\ns1,1.5,-0.25,1200,\ns2,2.25,,35,repeat\ns3,1e-05,4.5,0,\n",
    "empty columns to the left": "".join(",," + line + "\n" for line in CLEAN.splitlines()),
    "footer": CLEAN + "Total,3.75,4.25,1235\nSource: our lab,,,\n",
    "R's short header": CLEAN.removeprefix("id,"),
    "R's short header and decimal commas": SEMICOLONS.removeprefix("id;"),
    "R's write.table": '"g1" "g2" "g3"\n"s1" 1.5 -0.25 1200\n"s2" 2.25 NA 35\n"s3" 1e-05 4.5 0\n',
    "quoted ids and aligned numbers": 'id g1 g2 g3\n"s1"  1.5  -0.25 1200\n"s2"  2.25 NA    35\n"s3" 1e-05 4.5   0\n',
    "some quoted cells": 'id,g1,g2,g3\n"s1","1.5",-0.25,1200\n"s2","2.25","",35\n"s3",1e-05,4.5,0\n',
    "R's write.csv": '"","g1","g2","g3"\n"s1",1.5,-0.25,1200\n"s2",2.25,NA,35\n"s3",1e-05,4.5,0\n',
    "pandas' row numbers": ",id,g1,g2,g3\n" + "".join(f"{at},{row}\n" for at, row in enumerate(BODY.split())),
    "ids last": "g1,g2,g3,Sample ID\n1.5,-0.25,1200,s1\n2.25,,35,s2\n1e-05,4.5,0,s3\n",
    "a column of dates": "id;seen;g1;g2;g3\n"
    + BODY.replace(",", ";").replace("s1", "s1;01.02.2020").replace("s2", "s2;").replace("s3", "s3;3.4.21"),
    "signs": CLEAN.replace("-0.25", "−.25").replace("1.5", "+1.5"),
    "a spreadsheet's error": CLEAN.replace(",,", ",#DIV/0!,"),
    "a log of zero": CLEAN.replace(",,", ",-Inf,"),
    "an identical repeat": CLEAN + "s2,2.25,,35\n",
    "genes in rows": "gene,s1,s2,s3\ng1,1.5,2.25,1e-05\ng2,-0.25,,4.5\ng3,1200,35,0\n",
    "described genes": "Hugo_Symbol,Entrez_Gene_Id,s1,s2,s3\ng1,1,1.5,2.25,1e-05\n,9,1,1,1\ng2,2,-0.25,,4.5\n"
    "g3,3,1200,35,0\n",
    "numbered genes": ",gene,s1,s2,s3\n0,g1,1.5,2.25,1e-05\n1,g2,-0.25,,4.5\n2,g3,1200,35,0\n",
    "totals of genes": "gene,s1,s2,s3\ng1,1.5,2.25,1e-05\ng2,-0.25,,4.5\ng3,1200,35,0\nTotal,1201.25,37.25,4.5\n",
    "a row of labels": "gene,s1,s2,s3\nkind,a,b,a\ng1,1.5,2.25,1e-05\ng2,-0.25,,4.5\ng3,1200,35,0\n",
}


@pytest.mark.parametrize("name", SAME_TABLE)
@pytest.mark.parametrize("block", [1, 2**20])
def test_ways_of_saving_give_the_clean_result(tmp_path, monkeypatch, name, block):
    monkeypatch.setattr(matrix, "BLOCK_CHARACTERS", block)
    assert_frame_equal(read_table(write(tmp_path, SAME_TABLE[name]), log=ReadLog()), EXPECTED)


FAULTS = {
    "": "is empty",
    HEADER: "no rows",
    BODY: "no header",
    CLEAN + "s4,1,2": "Line 5 .* has 3 cells",
    CLEAN + "s4,1,2,3,4": "Line 5 .* has 5 cells",
    CLEAN + "s1,9,9,9": "'s1' more than once, with different values",
    CLEAN + ",9,9,9": "no sample id",
    CLEAN.replace("4.5", "4..5"): r"'4..5' \(row 's3', column 'g2'\)",
    CLEAN.replace("35", "<LOD"): "'<LOD' .* --missing",
    CLEAN.replace("s2", '"s2'): "Line 3 .* not closed",
    CLEAN.replace("s1", '"s1').replace("s2", 's2"'): "Line 2 .* not closed",
    CLEAN.replace(",g3", ""): "header .* has 3 names",
    CLEAN.replace("1.5", '"1,5"'): "another decimal mark",
    SEMICOLONS.replace("1200", "1.200"): "'1.200'.* --decimal",
    "id,a,b\ns1,1,5,2,5\ns2,3,5,4,5\n": "has 3 cells .* rows below have 5",
    "id,a,b\ns1,1,5,2\ns2,3,5,4\n": "has 3 names",
    "id,a,b\n1,1,5,2\n2,3,5,4\n": "has 3 names",
    "id;a;b\ns1;1,234;0.5\n": "'1,234'.* --decimal",
    'id,a\ns1,"1,200"\ns2,35\n': "'1,200' could be a decimal mark",
    "id,a,b\ns1,1,12%\ns2,2,15%\n": "'12%'",
    "id,a\ns1,x\ns2,y\n": "no column of numbers",
    CLEAN.encode("utf-16"): "not UTF-8",
    CLEAN.replace("s1", "é").encode("cp1252"): "not UTF-8",
    gzip.compress(CLEAN.encode(), mtime=0): "must keep its ending",
}


@pytest.mark.parametrize(("text", "message"), FAULTS.items(), ids=range(len(FAULTS)))
def test_a_fault_is_named(tmp_path, text, message):
    with pytest.raises(ValueError, match=message):
        read_table(write(tmp_path, text))


def test_options_settle_what_the_file_cannot(tmp_path):
    path = write(tmp_path, 'x,a,b\nr1,"1,200",NA\nr2,-99,<LOD\n')
    log = ReadLog()
    frame = read_table(path, decimal=".", zero=["NA"], missing=["-99", "<LOD"], samples_in="columns", log=log)
    np.testing.assert_array_equal(frame, [[1200, np.nan], [0, np.nan]])
    assert {(entry.text, entry.read_as) for entry in log.missing} == {
        ("-99", "missing"),
        ("<LOD", "missing"),
        ("NA", "0"),
    }
    assert read_table(path, decimal=",", missing="<LOD").loc["r1", "a"] == 1.2


@pytest.mark.parametrize(
    ("suffix", "pack"),
    [
        (".gz", gzip.compress),
        (".GZ", gzip.compress),
        (".bz2", bz2.compress),
        (".xz", lzma.compress),
        (".zst", lambda data: pa.compress(data, "zstd", asbytes=True)),
    ],
)
def test_compressed_files_are_read_and_cut_ones_refused(tmp_path, suffix, pack):
    packed = pack(CLEAN.encode())
    assert_frame_equal(read_table(write(tmp_path, packed, "t.csv" + suffix)), EXPECTED)
    with pytest.raises(ValueError, match="cut short"):
        read_table(write(tmp_path, packed[:-12], "t.csv" + suffix))


def test_a_zip_must_hold_one_table(tmp_path):
    with zipfile.ZipFile(tmp_path / "t.zip", "w") as archive:
        archive.writestr("t.csv", CLEAN)
        archive.writestr("__MACOSX/._t.csv", "")
    assert_frame_equal(read_table(tmp_path / "t.zip"), EXPECTED)
    with zipfile.ZipFile(tmp_path / "t.zip", "a") as archive:
        archive.writestr("u.csv", CLEAN)
    with pytest.raises(ValueError, match="holds 2 files"):
        read_table(tmp_path / "t.zip")


@given(
    values=st.lists(st.lists(st.floats(allow_infinity=False), min_size=3, max_size=3), min_size=1, max_size=5),
    style=st.sampled_from([(",", "."), ("\t", "."), (";", ",")]),
    transposed=st.booleans(),
)
def test_floats_that_pandas_writes_come_back_exactly(tmp_path, values, style, transposed):
    frame = pd.DataFrame([[0.5] * 3, *values], columns=["a", 'b,"c"', "d\ne"]).rename(index="s;{}".format)
    (frame.T if transposed else frame).to_csv(tmp_path / "t.csv", sep=style[0], decimal=style[1])
    read = read_table(tmp_path / "t.csv", sample_ids=frame.index)
    assert_frame_equal(read, frame.rename_axis("id"), check_exact=True)


@pytest.mark.parametrize(
    ("text", "hints", "samples"),
    [
        ("x,a,b\nc,1,2\nd,3,4\n", {}, ["c", "d"]),
        ("x,a,b\nc,1,2\nd,3,4\n", {"sample_ids": ["A", "B"]}, ["a", "b"]),
        ("x,a,b\nc,1,2\nd,3,4\n", {"feature_names": ["c", "d"]}, ["a", "b"]),
        ("x,a,b\nc,1,2\nd,3,4\n", {"samples_in": "columns"}, ["a", "b"]),
        ("sample,TCGA-AA-0001,TCGA-AA-0002\nc,1,2\nd,3,4\n", {}, ["TCGA-AA-0001", "TCGA-AA-0002"]),
        ("sample,a,b\nTP53,1,2\nd,3,4\n", {}, ["a", "b"]),
        (",a,b\ncg00000029,1,2\ncg00000108,3,4\n", {}, ["a", "b"]),
        (",0,1,2\n0,1,2,3\n1,3,4,5\n", {"sample_ids": [0, 1]}, ["0", "1"]),
        ("id,a\n007,1\nNA,2\n1e3,3\n", {}, ["007", "NA", "1e3"]),
        ("id,a\n#1,1\n#2,2\n", {}, ["#1", "#2"]),
        ("width,height\n0.5,1\n1.5,2\n", {}, ["row 1", "row 2"]),
        ("batch,mouse,a\nx,m1,1\ny,m2,2\n", {"id_column": "Mouse"}, ["m1", "m2"]),
    ],
)
def test_samples_are_found(tmp_path, text, hints, samples):
    assert list(read_table(write(tmp_path, text), log=ReadLog(), **hints).index) == samples


def test_numbers_along_both_sides_need_the_user(tmp_path):
    with pytest.raises(ValueError, match="--samples-in"):
        read_table(write(tmp_path, ",0,1\n0,1,2\n1,3,4\n"), sample_ids=[0, 1])


def test_repeated_genes_are_averaged_and_logged(tmp_path):
    log = ReadLog()
    frame = read_table(write(tmp_path, "gene,a,b\nX,1,\nY,7,8\nX,3,5\n"), log=log)
    assert frame.to_dict("list") == {"X": [2, 5], "Y": [7, 8]}
    assert "averaged" in dropped(log)["X"]


def test_text_columns_are_left_out_with_a_warning(tmp_path):
    path = write(tmp_path, "id,kind,class,smoker,a\ns1,x,0,TRUE,1\ns2,y,1,FALSE,2\n")
    with pytest.warns(UserWarning, match="'kind' .holds text"):
        assert read_table(path, ignore=["Class"]).to_dict("list") == {"smoker": [1, 0], "a": [1, 2]}


def test_a_sample_in_the_other_decimal_mark_is_not_dropped_as_text(tmp_path):
    with pytest.raises(ValueError, match="another decimal mark"):
        read_table(write(tmp_path, "gene\ta\tb\tc\nALB\t1 751,5\t1.5\t2.5\nC3\t1 131,5\t3.5\t4.5\n"))


@pytest.mark.parametrize("corner", ["id", "gene"])
def test_measurements_that_are_mostly_one_word_are_not_dropped_as_text(tmp_path, corner):
    path = write(tmp_path, f"{corner},a,b\n" + "".join(f"r{i},{i},{i / 2 if i > 5 else 'ND'}\n" for i in range(10)))
    with pytest.raises(ValueError, match=r"'ND' .* is not a number"):
        read_table(path)
    assert read_table(path, zero="ND").to_numpy().sum() == 45 + 15


@pytest.mark.parametrize(("heading", "ids"), [("Well ID", ["A1", "A2"]), ("MouseID", ["7", "9"])])
def test_ids_under_an_unknown_heading_need_not_come_first(tmp_path, heading, ids):
    frame = read_table(write(tmp_path, f"lipid,{heading}\n1.5,{ids[0]}\n2.5,{ids[1]}\n"))
    assert frame.to_dict() == {"lipid": dict(zip(ids, [1.5, 2.5], strict=True))}


def test_a_large_table_is_single_precision(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_DOUBLE_CELLS", 5)
    monkeypatch.setattr(matrix, "BLOCK_CHARACTERS", 1)
    assert_frame_equal(read_table(write(tmp_path, CLEAN)), EXPECTED.astype(np.float32))


def test_a_text_table_keeps_every_cell_and_its_line(tmp_path):
    frame = read_text_table(write(tmp_path, "Our molecules\nsmiles,label\nC#N,NA\n\n [Na+] ,\n"))
    assert frame.to_dict("index") == {3: {"smiles": "C#N", "label": "NA"}, 5: {"smiles": "[Na+]", "label": ""}}
    assert read_text_table(write(tmp_path, "smiles\nCCO\nCN\n")).to_dict("list") == {"smiles": ["CCO", "CN"]}


def test_columns_align_by_name():
    frame = pd.DataFrame([[1, 2, 3]], columns=["HLA.A", "b", "spare"])
    assert align_columns(frame, ["b", "HLA-A"]).to_dict("list") == {"b": [2], "HLA-A": [1]}
    with pytest.raises(ValueError, match=r"1 of the 2 columns .* 'c'\. Its columns are 'HLA.A'"):
        align_columns(frame, ["b", "c"])
    with pytest.raises(ValueError, match="'B'"):
        align_columns(frame, ["b", "B"])
