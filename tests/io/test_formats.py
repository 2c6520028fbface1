import gzip

import numpy as np
import openpyxl
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from scipy import sparse

from mlwgpu import read_table
from mlwgpu.io.cohort import read_cohort
from mlwgpu.io.gene_sets import read_gmt
from mlwgpu.io.log import ReadLog
from mlwgpu.io.options import ReadOptions
from mlwgpu.io.sources import named_paths
from tests.io.files import EXPECTED, FIREHOSE, GCT, GEO, dropped, tabs, write


@pytest.mark.parametrize(
    "frame",
    [EXPECTED, EXPECTED.reset_index(), EXPECTED.rename_axis(None), EXPECTED.T.rename_axis("gene")],
    ids=["index", "column", "unnamed", "genes in rows"],
)
def test_parquet(tmp_path, frame):
    frame.to_parquet(tmp_path / "t.parquet")
    assert_frame_equal(read_table(tmp_path / "t.parquet"), EXPECTED)


def test_parquet_with_labels_and_other_types(tmp_path):
    frame = EXPECTED.assign(y=pd.Categorical(["a", "b", "a"]), n=pd.array([1, None, 3], "Int64"), lists=[[1], [], [2]])
    frame.set_axis(pd.RangeIndex(5, 8, name="id")).to_parquet(tmp_path / "t.parquet")
    for labels in ((), tmp_path / "t.parquet"):
        cohort = read_cohort({"m": tmp_path / "t.parquet"}, labels, target="y")
        assert cohort.labels.to_dict() == {"5": "a", "6": "b", "7": "a"}
        np.testing.assert_array_equal(cohort.data["m"], EXPECTED.assign(n=[1, np.nan, 3]))


def test_xlsx_finds_the_table_and_asks_between_two(tmp_path):
    path = tmp_path / "t.xlsx"
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"About this file": []}).to_excel(book, sheet_name="cover", index=False)
        EXPECTED.to_excel(book, sheet_name="rna", startrow=2, startcol=1)
        book.sheets["rna"]["A1"] = "A title"
        book.sheets["rna"]["F5"] = "a remark"
    assert_frame_equal(read_table(path, log=ReadLog()), EXPECTED)
    with pd.ExcelWriter(path, mode="a") as book:
        (2 * EXPECTED).to_excel(book, sheet_name="other")
    with pytest.raises(ValueError, match=r"Name one, as in 't\.xlsx#rna'"):
        read_table(path)
    assert_frame_equal(read_table(f"{path}#other"), 2 * EXPECTED)


def test_a_formula_with_no_result_is_not_taken_for_missing(tmp_path):
    book = openpyxl.Workbook()
    for row in (["id", "a"], ["s1", 1], ["s2", 2], ["s3", "=B2+B3"]):
        book.active.append(row)
    book.save(tmp_path / "t.xlsx")
    with pytest.raises(ValueError, match=r"'=B2\+B3'"):
        read_table(tmp_path / "t.xlsx")


@pytest.mark.parametrize("suffix", [".xlsx", ".parquet"])
def test_a_damaged_binary_file_is_named(tmp_path, suffix):
    with pytest.raises(ValueError, match=f"t{suffix} cannot be read as"):
        read_table(write(tmp_path, "id,a\n", "t" + suffix))


@pytest.mark.parametrize("store", [np.array, sparse.csr_matrix, sparse.csc_matrix])
def test_h5ad(tmp_path, store):
    anndata = pytest.importorskip("anndata")
    data = anndata.AnnData(store(EXPECTED.to_numpy()), pd.DataFrame({"y": ["a", "b", "a"]}, EXPECTED.index))
    data.var_names, data.layers["twice"] = EXPECTED.columns, 2 * data.X
    data.write_h5ad(tmp_path / "t.h5ad")
    assert_frame_equal(read_table(tmp_path / "t.h5ad"), EXPECTED)
    assert_frame_equal(read_table(tmp_path / "t.h5ad", measure="twice"), 2 * EXPECTED)
    assert list(read_cohort({"m": tmp_path / "t.h5ad"}, target="y").labels) == ["a", "b", "a"]
    with pytest.raises(ValueError, match="no layer 'raw'"):
        read_table(tmp_path / "t.h5ad", measure="raw")


def test_an_h5ad_that_would_hang_hdf5_is_refused(tmp_path, monkeypatch):
    pytest.importorskip("anndata").AnnData(EXPECTED).write_h5ad(path := tmp_path / "t.h5ad")
    assert_frame_equal(read_table(path), EXPECTED)
    data = bytearray(path.read_bytes())
    first_object = data.index(b"GCOL") + 16
    data[first_object : first_object + 16] = bytes(16)  # a heap object of size 0, which HDF5 never steps past
    path.write_bytes(data)
    monkeypatch.setattr("mlwgpu.io.hdf5_trial._SECONDS_A_PART", 1)
    with pytest.raises(ValueError, match=r"t\.h5ad cannot be read as an h5ad"):
        read_table(path)


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_h5mu(tmp_path):
    mudata, anndata = pytest.importorskip("mudata"), pytest.importorskip("anndata")
    data = mudata.MuData({"rna": anndata.AnnData(EXPECTED), "cnv": anndata.AnnData(EXPECTED[:2].add_prefix("c"))})
    data.obs["y"] = ["a", "b", "a"]
    data.write(path := tmp_path / "t.h5mu")
    assert_frame_equal(read_table(f"{path}#rna"), EXPECTED)
    with pytest.raises(ValueError, match="has the modalities"):
        read_table(path)
    for labels in ((), path):
        cohort = read_cohort(named_paths([str(path)]), labels, target="y")
        assert {name: len(frame) for name, frame in cohort.data.items()} == {"rna": 3, "cnv": 2}
        assert cohort.labels.to_dict() == {"s1": "a", "s2": "b", "s3": "a"}


def test_gct_1_2_and_its_stated_size(tmp_path):
    assert read_table(write(tmp_path, GCT, "t.gct")).to_dict("list") == {"p1": [1, 2, 3], "p2": [4, 5, 6.5]}
    with pytest.raises(ValueError, match="announces 2 rows, but has 1"):
        read_table(write(tmp_path, GCT[: GCT.index("p2")], "t.gct"))
    with pytest.raises(ValueError, match="announces 4 samples"):
        read_table(write(tmp_path, GCT.replace("2\t3\nNAME", "2\t4\nNAME"), "t.gct"))


def test_gct_1_3_annotations_are_labels_not_features(tmp_path):
    text = tabs("#1.3", "1 2 2 2", "id gene pos a b", "dose na na 1 2", "kind na na x y", "p1 G 100 0.5 1.5")
    cohort = read_cohort({"m": write(tmp_path, text, "t.gct")}, target="kind")
    assert cohort.data["m"].to_dict("list") == {"p1": [0.5, 1.5]}
    assert list(cohort.labels) == ["x", "y"]


@pytest.mark.parametrize("labels", ["T N T", "0 1 0", "1 2 1", "x y x", "T\nN\nT"])
def test_cls_goes_by_position(tmp_path, labels):
    cohort = read_cohort({"m": write(tmp_path, GCT, "t.gct")}, write(tmp_path, f"3 2 1\n# T N\n{labels}\n", "t.cls"))
    assert cohort.labels.to_dict() == {"a": "T", "b": "N", "c": "T"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("2 2 1\n# T N\n0 1\n", "has 2 labels, which go by position, but m has 3"),
        ("3 2 1\n# T N\n0 1\n", "announces 3 samples"),
        ("3 2 1\n# T N\n0 1 2\n", "names the classes"),
        ("#numeric\n#age\n1 2 3\n", "not a categorical"),
    ],
)
def test_a_cls_file_that_does_not_fit_is_refused(tmp_path, text, message):
    with pytest.raises(ValueError, match=message):
        read_cohort({"m": write(tmp_path, GCT, "t.gct")}, write(tmp_path, text, "t.cls"))


def test_geo_characteristics_go_by_key_not_by_line(tmp_path):
    path = write(tmp_path, GEO, "series_matrix.txt")
    cohort = read_cohort({"m": path}, target="dose", columns=["sex"], options=ReadOptions(not_missing=["n/a"]))
    assert list(cohort.labels) == ["n/a", "low", "high: 5"]
    assert cohort.clinical["sex"].fillna("").tolist() == ["m", "f", ""]
    np.testing.assert_array_equal(cohort.data["m"], [[1, 4], [2, 5], [np.nan, 6]])


def test_a_geo_file_with_no_values_labels_a_table_by_title(tmp_path):
    series = write(tmp_path, GEO.replace('"7"\t1\t2\tnull\n"8"\t4\t5\t6\n', ""), "series_matrix.txt")
    with pytest.raises(ValueError, match="supplementary table"):
        read_table(series)
    cohort = read_cohort({"m": write(tmp_path, "x,two,one\ng1,1,2\ng2,3,4\n")}, series, target="sex")
    assert cohort.labels.to_dict() == {"two": "f", "one": "m"}


def test_a_cut_geo_file_is_refused(tmp_path):
    with pytest.raises(ValueError, match="cut short"):
        read_table(write(tmp_path, GEO[: GEO.index('"8"')]))


def test_firehose_reads_one_column_a_sample(tmp_path):
    np.testing.assert_array_equal(read_table(write(tmp_path, FIREHOSE)), [[0.5, np.nan], [0.25, 0.75]])
    with pytest.raises(ValueError, match=r"'Beta_value', 'Gene_Symbol', 'Chromosome'\. Choose with --measure"):
        read_table(write(tmp_path, FIREHOSE), measure="tpm")


def star_counts(first, second):
    return tabs(
        "#~gene-model:~GENCODE~v36",
        "gene_id gene_name gene_type unstranded tpm_unstranded",
        "N_unmapped _ _ 99 _",
        f"ENSG1.1 A protein_coding 10 {first}",
        f"ENSG2.1 B lncRNA 20 {second}",
    )


@pytest.fixture
def download(tmp_path):
    write(tmp_path, star_counts(1, 3), "gdc/f1/one.tsv")
    write(tmp_path, gzip.compress(star_counts(7, 0).encode()), "gdc/f2/two.tsv.gz")
    write(tmp_path, star_counts(15, 1), "gdc/f3/three.tsv")
    sheet = tabs(
        "File~ID File~Name Case~ID Sample~ID Tissue~Type",
        "f2 two.tsv C2,~C2 C2-b,~C2-b Tumor,~Tumor",
        "f1 one.tsv C1 C1-a Tumor",
        "f3 three.tsv C1 C1-n Normal",
        "f4 four.tsv C4 C4-a Tumor",
    )
    write(tmp_path, sheet, "gdc/gdc_sample_sheet.2026-01-01.tsv")
    return tmp_path / "gdc"


def test_a_gdc_folder_gives_log_tpm(download):
    log = ReadLog()
    frame = read_table(download, log=log)
    assert frame.T.to_dict("list") == {"C2-b": [3, 0], "C1-a": [1, 2], "C1-n": [4, 1]}
    assert dropped(log) == {"C4-a": "its file is not in the folder"}
    assert read_table(download, measure="unstranded", log=log).loc["C1-a"].tolist() == [10, 20]
    sheet = next(download.glob("*.tsv"))
    sheet.rename(download.parent / sheet.name)
    assert_frame_equal(read_table(download, log=log), frame)


def test_a_gdc_sheet_links_samples_to_cases(download, tmp_path):
    clinical = tabs("case_id case_submitter_id stage drug", "u1 C1 I x", "u1 C1 I y", "u2 C2 '-- x", "u2 C2 II y")
    cohort = read_cohort({"rna": download}, write(tmp_path, clinical, "clinical.tsv"), target="stage")
    assert cohort.labels.to_dict() == {"C2-b": "II", "C1-a": "I"}
    assert dropped(cohort.log)["C1-n"] == "normal tissue"


def test_a_cut_gdc_file_is_refused(download):
    write(download, star_counts(1, 3).rsplit("ENSG2", 1)[0], "f1/one.tsv")
    with pytest.raises(ValueError, match=r"one\.tsv lists other genes"):
        read_table(download)


def test_gmt(tmp_path):
    path = write(tmp_path, "\ufeffA\turl\tx\t y\tx\t\r\n\nB\t\tz\n", "sets.gmt")
    assert read_gmt(path) == {"A": ["x", "y"], "B": ["z"]}
    for text, message in (("A,url,x\n", "tabs between"), ("A\t\tx\nA\t\ty\n", "two different sets"), ("", "no gene")):
        with pytest.raises(ValueError, match=message):
            read_gmt(write(tmp_path, text, "sets.gmt"))


def test_paths_get_names(tmp_path):
    rna, odd = write(tmp_path, "", "rna.csv.gz"), write(tmp_path, "", "k=5.csv")
    assert named_paths([str(rna), f"m={rna}", str(odd)]) == {"rna": str(rna), "m": str(rna), "k=5": str(odd)}
    with pytest.raises(ValueError, match="Two tables are named 'rna'"):
        named_paths([str(rna), f"rna={odd}"])
    with pytest.raises(FileNotFoundError, match=r"absent\.csv"):
        named_paths(["m=absent.csv"])
