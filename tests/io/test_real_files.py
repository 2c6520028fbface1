"""Real downloads, against pandas told exactly where each format keeps its values."""

import numpy as np
import pandas as pd
import pytest

from mlwgpu import read_table
from mlwgpu.io.cohort import read_cohort
from mlwgpu.io.gene_sets import read_gmt
from tests.io.files import dropped

FIREHOSE = "firehose/KIRC.mirnaseq.miR_gene_expression.data.txt"
GEO = "geo/GSE285754_series_matrix.txt"


def tsv(path, **options):
    return pd.read_csv(path, sep="\t", index_col=0, **options)


ORACLES = {
    "cbioportal/data_expression_miRNA.txt": tsv,
    "xena/KIRC_miRNA_HiSeq_gene": tsv,
    "gct/Leukemia_hgu95av2.gct": lambda path: tsv(path, skiprows=2).drop(columns="Description"),
    GEO: lambda path: tsv(path, comment="!"),
    FIREHOSE: lambda path: tsv(path, header=[0, 1]).xs("reads_per_million_miRNA_mapped", axis=1, level=1),
    "gdc/test_set_1.augmented_star_gene_counts.tsv": lambda path: np.log2(
        tsv(path, skiprows=1)["tpm_unstranded"].iloc[4:].to_frame("test_set_1") + 1
    ),
}


@pytest.mark.parametrize("name", ORACLES)
def test_a_native_format_equals_pandas(data_dir, name):
    frame, expected = read_table(data_dir / "formats" / name), ORACLES[name](data_dir / "formats" / name).T
    assert list(frame.index) == list(expected.index)
    assert list(frame.columns) == list(map(str, expected.columns))
    np.testing.assert_allclose(frame, expected, rtol=1e-12)


@pytest.mark.parametrize("name", ["luad/protein", "lgg/radiomics", "brca/expression"])
def test_a_plain_table_equals_pandas(data_dir, name):
    expected = pd.read_csv(data_dir / f"{name}.csv.gz", index_col=0).astype(float)
    pd.testing.assert_frame_equal(read_table(data_dir / f"{name}.csv.gz"), expected)


def test_xena_normal_tissue_has_a_stage_and_is_left_out(data_dir):
    folder = data_dir / "formats/xena"
    cohort = read_cohort(
        {"m": folder / "KIRC_miRNA_HiSeq_gene"}, folder / "KIRC_clinicalMatrix", target="pathologic_stage"
    )
    stages = tsv(folder / "KIRC_clinicalMatrix")["pathologic_stage"].dropna()
    measured = tsv(folder / "KIRC_miRNA_HiSeq_gene").dropna(axis=1, how="all").columns
    both = stages.index.intersection(measured)
    assert cohort.labels.to_dict() == stages[both[both.str.endswith("-01")]].to_dict()
    assert {dropped(cohort.log)[name] for name in both[both.str.endswith("-11")]} == {"normal tissue"}


def test_firehose_aliquots_match_lower_case_patients_in_columns(data_dir):
    clinical = data_dir / "formats/firehose/KIRC.clin.merged.picked.txt"
    cohort = read_cohort({"m": data_dir / "formats" / FIREHOSE}, clinical, target="pathologic_stage")
    assert len(cohort.ids) > 250
    assert list(cohort.labels) == list(tsv(clinical).loc["pathologic_stage", cohort.ids.str[:12].str.lower()])


def test_cbioportal_patient_and_sample_files_together(data_dir):
    folder = data_dir / "formats/cbioportal"
    patients, samples = folder / "data_clinical_patient.txt", folder / "data_clinical_sample.txt"
    data = {"m": folder / "data_expression_miRNA.txt"}
    cohort = read_cohort(data, [patients, samples], target="MSI_STATUS", columns=["STAGE"])
    assert len(cohort.ids) == 104
    assert list(cohort.labels) == list(tsv(samples, skiprows=4).loc[cohort.ids, "MSI_STATUS"])
    assert list(cohort.clinical["STAGE"]) == list(tsv(patients, skiprows=4).loc[cohort.ids, "STAGE"])


def test_cls_and_geo_labels(data_dir):
    folder = data_dir / "formats"
    cohort = read_cohort({"m": folder / "gct/Leukemia_hgu95av2.gct"}, folder / "gct/Leukemia.cls")
    assert list(cohort.labels) == list(cohort.ids.str[:3])
    cohort = read_cohort({"m": folder / GEO}, folder / GEO, target="ev cell line")
    assert cohort.labels.value_counts().to_dict() == {"EnStem-A": 5, "iMGL": 5}
    assert [(entry.text, entry.count) for entry in cohort.log.missing] == [("n/a", 8)]


def test_hallmark_gene_sets(data_dir):
    sets = read_gmt(data_dir / "pathways/h.all.v7.0.symbols.gmt")
    assert (len(sets), len(set().union(*sets.values()))) == (50, 4384)
