import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mlwgpu.io.cohort import read_cohort
from mlwgpu.io.labels import clean_labels, parse_merges
from mlwgpu.io.log import ReadLog
from mlwgpu.io.numbers import to_numbers
from mlwgpu.io.options import ReadOptions
from tests.io.files import dropped, tabs, write


@pytest.fixture
def study(tmp_path):
    """Reads a study. A modality is a file's text, or a list of ids whose one feature is their place in the list."""

    def read(data, labels=(), **settings):
        texts = {
            name: ids if isinstance(ids, str) else "id,x\n" + "".join(f"{one},{at}\n" for at, one in enumerate(ids))
            for name, ids in data.items()
        }
        paths = {name: write(tmp_path, text, f"{name}.csv") for name, text in texts.items()}
        labels = [labels] if isinstance(labels, str) else labels
        return read_cohort(
            paths, [write(tmp_path, text, f"labels{at}.csv") for at, text in enumerate(labels)], **settings
        )

    return read


@given(order=st.permutations(range(6)), some=st.lists(st.integers(0, 5), min_size=1, unique=True))
def test_matching_goes_by_id_in_any_order(study, order, some):
    labels = "id,y\n" + "".join(f"s{number},{'ab'[number % 2]}\n" for number in reversed(range(6)))
    cohort = study({"a": [f"s{at}" for at in some], "b": [f"s{at}" for at in order]}, labels, target="y")
    assert cohort.labels.to_dict() == {f"s{number}": "ab"[number % 2] for number in range(6)}
    for name, numbers in (("a", some), ("b", order)):
        assert cohort.data[name]["x"].to_dict() == {f"s{number}": at for at, number in enumerate(numbers)}
        assert list(cohort.data[name].index) == [one for one in cohort.ids if one in cohort.data[name].index]


def test_every_sample_left_out_has_its_reason(study):
    data = "id,x\ns1,1\ns2,2\ns3,3\ns4,4\ns5,\ns6,6\n"
    cohort = study({"m": data}, "id,y\ns1,a\ns2,b\ns3,[Not Available]\ns4,c\ns5,a\ns7,a\n", target="y", drop=["c"])
    assert list(cohort.ids) == ["s1", "s2"]
    assert dropped(cohort.log) == {
        "s3": "its label is missing",
        "s4": "its label 'c' was dropped on request",
        "s5": "has no values in this table",
        "s6": "is in no label file",
        "s7": "has no data",
    }
    smaller = cohort.subset([False, True], "rare")
    assert list(smaller.data["m"].index) == list(smaller.labels.index) == list(smaller.patients.index) == ["s2"]
    assert dropped(smaller.log)["s1"] == "rare"
    assert "s1" not in dropped(cohort.log)


TCGA_LABELS = "patient,y\ntcga-aa-0001,a\ntcga-aa-0002,b\n"


@pytest.mark.parametrize("form", ["TCGA-AA-{}-01A-11R-A000-07", "TCGA.AA.{}.01", "tcga_aa_{}_01a", "TCGAAA{}"])
def test_barcodes_match_in_any_case_or_punctuation(study, form):
    ids = [form.format("0002"), form.format("0001")]
    cohort = study({"a": ids, "b": ["TCGA-AA-0001", "TCGA-AA-0002"]}, TCGA_LABELS, target="y")
    assert cohort.labels.to_dict() == dict(zip(ids, "ba", strict=True))
    assert list(cohort.data["b"]["x"]) == [1, 0]


def test_normal_tissue_is_out_and_a_patients_samples_are_grouped(study):
    ids = ["TCGA-AA-0001-11A", "TCGA-AA-0001-06A", "TCGA-AA-0001-01A", "TCGA-AA-0002-01A"]
    cohort = study({"a": ids, "b": ["TCGA-AA-0001"]}, TCGA_LABELS, target="y")
    assert cohort.patients.to_dict() == {one: one[:12] for one in ids[1:]}
    assert list(cohort.data["b"].index) == ["TCGA-AA-0001-01A"]
    assert dropped(cohort.log) == {ids[0]: "normal tissue"}
    assert list(study({"a": ids}, TCGA_LABELS, target="y", keep_normal=True).ids) == ids


def test_a_patients_barcode_never_takes_the_normal_samples_label(study):
    labels = "sampleID,y\nTCGA-AA-0001-11,n\nTCGA-AA-0001-01,a\nTCGA-AA-0002-01,b\n"
    assert list(study({"m": ["TCGA-AA-0001", "TCGA-AA-0002"]}, labels, target="y").labels) == ["a", "b"]


def test_aliquots_pair_up_by_vial(study):
    cohort = study({"a": ["TCGA-AA-0001-01B-11R"], "b": ["TCGA-AA-0001-01A-11D", "TCGA-AA-0001-01B-11D"]})
    assert cohort.data["b"]["x"].to_dict() == {"TCGA-AA-0001-01B-11R": 1, "TCGA-AA-0001-01A-11D": 0}
    assert cohort.patients.nunique() == 1


def test_ids_match_through_what_r_and_spreadsheets_do_to_them(study):
    cohort = study({"m": ["X01CO.1", "7", "Zoe\u0308"]}, "id,y\n01co-1,a\n007,b\nZoë,c\n", target="y")
    assert list(cohort.labels) == ["a", "b", "c"]


def test_ids_that_a_file_tells_apart_stay_apart(study):
    assert list(study({"m": ["a-1", "A.1"]}, "id,y\nA.1,p\na-1,q\n", target="y").labels) == ["q", "p"]


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize("samples", [("s1", "s2", "s3"), ("1", "2", "3")])
def test_a_sample_file_links_samples_to_a_patient_file(study, step, samples):
    patients = tabs("#Patient Stage", "#STRING STRING", "#1 1", "PATIENT_ID STAGE", "1 I", "2 II", "3 III")
    links = tabs("PATIENT_ID SAMPLE_ID", *(f"{patient} {one}" for patient, one in zip("221", samples, strict=True)))
    cohort = study({"m": list(samples)}, [patients, links][::step], target="stage")
    assert list(cohort.labels) == ["II", "II", "I"]
    assert list(cohort.patients) == ["2", "2", "1"]


def test_patients_named_inside_the_data_are_groups_not_features(study):
    data = "patient_id,sample_id,x\n11,s1,0.5\n11,s2,1.5\n12,s3,2.5\n"
    cohort = study({"m": data}, "patient_id,y\n11,a\n12,b\n", target="y")
    assert list(cohort.data["m"].columns) == ["x"]
    assert cohort.labels.to_dict() == {"s1": "a", "s2": "a", "s3": "b"}
    assert list(cohort.patients) == ["11", "11", "12"]


def test_a_patient_column_can_be_named(study):
    cohort = study({"m": ["s1", "s2", "s3"]}, "id,y,cage\ns1,a,7\ns2,b,7\ns3,b,\n", target="y", patient_column="cage")
    assert list(cohort.patients) == ["7", "7", "s3"]


@pytest.mark.parametrize(
    "data",
    [
        "id,Y,split,x\ns1,0,train,5\ns2,1,TEST,6\n",
        "name,s1,s2\nY,0,1\nsplit,train,TEST\nx,5,6\n",
        "Y,x,split\n0,5,train\n1,6,TEST\n",
    ],
)
def test_a_target_inside_the_data_is_never_a_feature(study, data):
    cohort = study({"m": data}, target="y", columns=["split"])
    assert cohort.data["m"].to_dict("list") == {"x": [5, 6]}
    assert (list(cohort.labels), list(cohort.clinical["split"])) == (["0", "1"], ["train", "TEST"])


def test_a_copy_of_the_target_leaves_the_data_when_labels_are_given(study):
    cohort = study({"m": "id,y,x\ns1,0,5\ns2,1,6\n"}, "id,y\ns1,a\ns2,b\n", target="y")
    assert (list(cohort.data["m"].columns), list(cohort.labels)) == (["x"], ["a", "b"])


def test_labels_settle_the_orientation_of_both_files(study):
    cohort = study({"m": "x,s1,s2\ng1,1,2\ng2,3,4\n"}, "x,s2,s1\nage,50,60\ny,a,b\n", target="y")
    assert cohort.labels.to_dict() == {"s1": "b", "s2": "a"}
    assert list(cohort.data["m"].columns) == ["g1", "g2"]


def test_at_predict_the_models_columns_settle_orientation_and_order(study):
    cohort = study({"m": "x,new\ng1,1\nspare,0\ng2,2\n"}, features={"m": ["g2", "g1"]})
    assert cohort.data["m"].to_dict("split") == {"index": ["new"], "columns": ["g2", "g1"], "data": [[2, 1]]}
    with pytest.raises(ValueError, match=r"missing from the m data: 'g3'\. Its columns are 'g1'"):
        study({"m": "id,g1\nnew,1\n"}, features={"m": ["g1", "g3"]})


@pytest.mark.parametrize(
    ("data", "labels", "message"),
    [
        ({"m": ["s1", "s2"]}, "id,y\np1,a\np2,b\n", r"No sample ids match .*'p1', 'p2'.*'s1', 's2'"),
        ({"m": ["s1", "s2"], "n": ["t1"]}, "id,y\ns1,a\ns2,b\n", r"No sample ids match between the n data \('t1'"),
        ({"m": ["s1", "s2"]}, "id,type_y\ns1,a\ns2,b\n", "no column 'y' in labels0.csv. The nearest are 'type_y'"),
        ({"m": ["s1", "s2"]}, (), "no column 'y' in m.csv.* 'x'"),
        ({"m": ["s1", "s2"]}, "id,y,y\ns1,a,b\ns2,b,a\n", "2 columns called 'y'"),
        ({"m": ["s1", "s2"]}, "id,y\ns1,a\ns2,b\ns1,b\n", "'s1' comes more than once .* 'a', 'b'"),
        ({"m": ["s1", "s2"]}, "id,y\ns1,a\ns2,n/a\n", "two classes .* --not-missing"),
        ({"m": ["s1", "s2"]}, "y\na\nb\n", "no column of sample ids"),
        ({"m": "x,z\n0.5,1\n1.5,2\n"}, "id,y\n1,a\n2,b\n", "no column of sample ids"),
        ({"m": ["TCGA-AA-0001-01", "tcga.aa.0001.01"]}, TCGA_LABELS, "more than once, with different values"),
        ({"m": ["TCGA-AA-0001-11"]}, TCGA_LABELS, "--keep-normal"),
    ],
)
def test_a_study_that_cannot_be_matched_says_why(study, data, labels, message):
    with pytest.raises(ValueError, match=message):
        study(data, labels, target="y")


def cleaned(texts, **settings):
    return clean_labels(pd.Series(texts), **settings).fillna("gone").tolist()


def test_variants_of_a_label_take_its_commonest_spelling():
    log = ReadLog()
    texts = ["LumA", "luma", " LumA ", "LumA.", "1", "1.0", "1", "+", "-", "None"]
    assert cleaned(texts, log=log) == ["LumA"] * 4 + ["1"] * 3 + ["+", "-", "None"]
    assert any("'luma'" in change for change in log.changes)


def test_missing_labels_are_listed_and_can_be_overridden():
    log, texts = ReadLog(), ["a", "n/a", "n/a", "[Not Available]", "'--", None, "MX"]
    assert cleaned(texts, log=log) == ["a", *["gone"] * 5, "MX"]
    assert {entry.text: entry.count for entry in log.missing} == {"n/a": 2, "[Not Available]": 1, "'--": 1, "": 1}
    assert cleaned(texts, options=ReadOptions(not_missing="N/A", missing="mx")) == ["a", "n/a", "n/a", *["gone"] * 4]


def test_genotypes_in_a_clinical_table_are_three_categories(tmp_path):
    rows = "".join(f"s{i},{['AA', 'Aa', 'aa'][i % 3]},{i},{'xy'[i % 2]}\n" for i in range(6))
    cohort = read_cohort({"m": write(tmp_path, "id,snp,age,y\n" + rows)}, target="y")
    assert cohort.data["m"].sum().to_dict() == {"age": 15, "snp=AA": 2, "snp=Aa": 2, "snp=aa": 2}


def test_labels_merge_and_drop():
    merge = parse_merges(["I=IA, IB,IC", "II=Stage IIA"])
    texts = ["Stage IA", "stage ib", "Stage I", "Stage IIA", "Stage III", "Stage IV"]
    assert cleaned(texts, merge=merge, drop=["IV"]) == ["I", "I", "I", "II", "Stage III", "gone"]
    assert cleaned(texts, merge=merge, drop=["I"])[:4] == ["gone", "gone", "gone", "II"]
    assert cleaned(["n/a", "x"], merge={"control": ["n/a"]}) == ["control", "x"]
    assert cleaned(["HER2", "Her2"], merge={"gene": ["HER2"], "type": ["Her2"]}) == ["gene", "type"]
    assert cleaned(["AA", "Aa", "aa", "aaBb", "II", "ii"]) == ["AA", "Aa", "aa", "aaBb", "II", "II"]
    assert cleaned(["a", "b", "#REF!"]) == ["a", "b", "gone"]
    assert parse_merges(["<=50K=low,mid"]) == {"<=50K": ["low", "mid"]}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"drop": ["V"]}, "no label 'V' to drop.* 'IA', 'IB'"),
        ({"merge": {"X": ["IC"]}}, "no label 'IC' to merge"),
        ({"merge": {"X": ["IA"], "Y": ["IA"]}}, "more than one merge"),
    ],
)
def test_a_mistyped_rule_is_an_error(settings, message):
    with pytest.raises(ValueError, match=message):
        cleaned(["IA", "IB"], **settings)


def test_clinical_text_becomes_numbers():
    np.testing.assert_array_equal(
        to_numbers(pd.Series(["1,5", np.nan, "[Not Available]", "3"])), [1.5, np.nan, np.nan, 3]
    )
    with pytest.raises(ValueError, match=r"'>89' \(row 's2', column 'age'\)"):
        to_numbers(pd.Series({"s1": "50", "s2": ">89"}, name="age"))


SEXES, SMOKERS = ["Male", "FEMALE", "male ", "female"], ["packs=5", "never", "", "3"]
CLINICAL = "id,age,sex,smoker,note,y\n" + "".join(
    f"s{i},{40 + i},{SEXES[i % 4]},{SMOKERS[i % 4]},n{i},{'ab'[i % 2]}\n" for i in range(8)
)


@pytest.mark.parametrize("transposed", [False, True])
def test_a_clinical_tables_categories_become_indicators(study, transposed):
    rows = [line.split(",") for line in CLINICAL.splitlines()]
    text = "".join(",".join(row) + "\n" for row in (zip(*rows, strict=True) if transposed else rows))
    cohort = study({"clinic": text}, target="y")
    table = cohort.data["clinic"]
    assert list(table) == ["age", "sex=female", "sex=male", "smoker=3", "smoker=never", "smoker=packs=5"]
    assert table["sex=male"].tolist() == [1, 0] * 4
    assert table.filter(like="smoker").to_numpy()[:4].tolist() == [[0, 0, 1], [0, 1, 0], [0, 0, 0], [1, 0, 0]]
    assert dropped(cohort.log)["note"] == "holds text"


def test_new_patients_get_the_models_indicators_whatever_their_categories(study):
    needed = ["sex=female", "age", "smoker=packs=5", "smoker=3"]
    new = "id,Sex,smoker,age\np1,other,3,50\np2,Female,,51\np3,,,\n"
    cohort = study({"clinic": new}, features={"clinic": needed})
    assert cohort.data["clinic"].T.to_dict("list") == {"p1": [0, 50, 0, 1], "p2": [1, 51, 0, 0]}


def test_a_table_of_categories_alone_is_data(study):
    text = "id,sex,y\n" + "".join(f"s {i},{'fm'[i // 2]},{'ab'[i % 2]}\n" for i in range(4))
    assert study({"clinic": text}, target="y").data["clinic"]["sex=f"].tolist() == [1, 1, 0, 0]


def test_another_label_among_measurements_is_no_feature(study):
    table = pd.DataFrame(np.eye(12)).add_prefix("g").assign(y=list("ab") * 6, alias=["early", "late"] * 6)
    cohort = study({"rna": table.to_csv(index_label="id")}, target="y")
    assert list(cohort.data["rna"]) == list(table)[:12]
    assert dropped(cohort.log)["alias"] == "holds text"


def test_a_models_column_of_categories_is_not_taken_for_the_ids(study):
    cohort = study({"clinic": "sex,age\nf,50\nf,51\n"}, features={"clinic": ["age", "sex=f"]})
    assert cohort.data["clinic"].to_dict("list") == {"age": [50, 51], "sex=f": [1, 1]}
