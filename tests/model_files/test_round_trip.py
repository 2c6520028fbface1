import datetime
import os
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sklearn
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from safetensors import SafetensorError

import mlwgpu
from mlwgpu.io import model_file
from tests.cluster.local import local_client
from tests.model_files.parts import Box, Centre, Lookup, Travelling, box, forge, read_parts

KEYS = st.none() | st.booleans() | st.integers() | st.text() | st.binary() | st.dates()
VALUES = st.recursive(
    KEYS | st.floats() | st.slices(5) | st.just(Path("a/b")),
    lambda inner: st.lists(inner) | st.tuples(inner, inner) | st.dictionaries(KEYS | st.tuples(KEYS), inner),
    max_leaves=8,
)


@given(VALUES)
def test_plain_values_keep_their_types(reloaded, value):
    assert repr(reloaded(value)) == repr(value)


@given(
    arrays.arrays(arrays.scalar_dtypes() | arrays.unicode_string_dtypes(), arrays.array_shapes(min_dims=0, min_side=0)),
    st.sampled_from([np.asarray, np.transpose, np.flip, lambda array: np.broadcast_to(array, (2, *array.shape))]),
)
def test_arrays_of_any_type_and_layout_come_back_writable_and_aligned(reloaded, array, view):
    array = np.asarray(view(array))
    loaded = reloaded(array)
    np.testing.assert_array_equal(loaded, array.astype(array.dtype.newbyteorder("=")), strict=True)
    assert loaded.flags.writeable and loaded.flags.aligned
    assert np.isfortran(loaded) == np.isfortran(array)


@pytest.mark.parametrize(
    "value",
    [
        np.array(["IIIA", "β", ""]),
        np.array([b"a", b"bc"]),
        np.array([["IB", None], [1.5, (1, 2)]], dtype=object),
        np.array([np.arange(2), np.arange(3)], dtype=object),
        np.array(["2020-01-01", "NaT"], dtype="datetime64[D]"),
        np.array([(1, 2.5, "a")], dtype=np.dtype([("a", "u1"), ("b", "f8"), ("c", "U2")])),
        np.arange(10)[::3],
        np.ones((3, 4))[:, 1],
        [np.float32(0.1), np.float64("nan"), np.uint64(2**64 - 1), np.True_, np.str_(""), np.datetime64("2020-02")],
        [float("inf"), -0.0, 10**30, "\ud800", {"part": [0]}, {1, 2}, frozenset("a"), pd.NA, pd.NaT],
        [datetime.datetime(2020, 1, 1, 12, tzinfo=datetime.UTC)],
        {np.int64(1): 2.0, datetime.date(2020, 1, 1): pd.Timestamp("2020-01-01 00:00:00.000000001")},
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_labels_and_scalars(reloaded, value, monkeypatch):
    monkeypatch.setitem(sys.modules, "skops.io", None)
    assert repr(reloaded(value)) == repr(value)


@pytest.mark.parametrize(
    "index",
    [
        pd.Index(["a", "b", None], name="gene"),
        pd.Index([1, "a"]),
        pd.Index([], dtype=object),
        pd.Index([3, 1]),
        pd.Index([2**60 + 1, None], dtype="Int64"),
        pd.Index(["a", None], dtype="string"),
        pd.DatetimeIndex(["2020-03-28", "2020-03-30", None], tz="Europe/Paris"),
        pd.to_timedelta([1, 2], unit="D"),
        pd.CategoricalIndex(["low", "high"], categories=["low", "mid", "high"], ordered=True),
        pd.cut([1, 5, 9], 2).categories,
        pd.MultiIndex.from_product([["rna", "cna"], [1, 2]], names=["layer", None]),
    ],
    ids=lambda index: str(index.dtype),
)
def test_pandas_indexes(reloaded, index, monkeypatch):
    monkeypatch.setitem(sys.modules, "skops.io", None)
    pd.testing.assert_index_equal(reloaded(index), index)


def test_a_random_state_continues_its_stream(reloaded):
    generator = np.random.RandomState(3)
    generator.normal()
    assert reloaded(generator).normal(size=700).tolist() == generator.normal(size=700).tolist()


def test_shared_parts_are_stored_once_and_stay_shared(reloaded, path):
    rows = np.zeros(10_000, np.uint8)
    lookup = Lookup(rows, size=2)
    first, second, bare = reloaded([Box(lookup), Box(lookup), rows])
    assert first.content is second.content and first.content.rows is bare
    assert first.content.size == 2
    assert path.stat().st_size < 11_000


def test_arrays_are_independent_of_the_file(reloaded, path, tmp_path):
    mapped = np.memmap(tmp_path / "mapped", mode="w+", shape=100_000)
    mapped[:] = 7
    loaded = reloaded(mapped)
    path.write_bytes(b"")
    assert type(loaded) is np.ndarray and (loaded == 7).all()


def test_state_goes_through_getstate_and_setstate(reloaded):
    model = Travelling()
    model.device, model.cache = "cuda", lambda: None
    assert vars(reloaded(model)) == {"device": "cpu", "saved_on": "cuda"}


def test_cached_properties_are_left_out(reloaded):
    model = Box(2)
    assert model.doubled == 4
    assert vars(reloaded(model)) == {"content": 2}


def test_scikit_learn_settings_survive_without_their_private_names(reloaded, path):
    frame = pd.DataFrame({"a": [1.0, 3.0], "b": [0.0, 1.0]})
    with sklearn.config_context(enable_metadata_routing=True):
        model = Centre().set_output(transform="pandas").set_fit_request(sample_weight="w").fit(frame)
    loaded = reloaded(model)
    pd.testing.assert_frame_equal(loaded.transform(frame), model.transform(frame))
    assert loaded.get_metadata_routing().fit.requests == {"sample_weight": "w"}
    assert not any(word in path.read_bytes() for word in (b"sklearn", b"_metadata_request", b"somewhere"))


def test_a_dask_client_is_saved_as_none(reloaded):
    with local_client(n_workers=0) as client:
        assert reloaded({"client": client}) == {"client": None}


@pytest.mark.gpu
def test_gpu_arrays_come_home(reloaded):
    import cupy

    np.testing.assert_array_equal(reloaded(cupy.arange(3)), np.arange(3), strict=True)


def test_the_same_model_gives_the_same_bytes_and_is_left_unchanged(path, tmp_path):
    model = Centre().set_output(transform="pandas").fit(np.eye(3))
    before = repr(vars(model))
    model.save(path)
    mlwgpu.load(path).save(tmp_path / "again")
    assert path.read_bytes() == (tmp_path / "again").read_bytes()
    assert repr(vars(model)) == before


def test_format_1_is_what_the_manual_describes(path):
    parts = [
        {"array": ["<i2", [2, 2], "F", {"tensor": ["0"]}]},
        box([{"part": [0]}, {"dict": [[1, {"tuple": [{"float": ["nan"]}]}]]}, {"scalar": ["<f4", "0000c03f"]}]),
    ]
    model = mlwgpu.load(forge(path, parts, {"0": bytes([1, 0, 2, 0, 3, 0, 0, 1])}))
    assert repr(model.content) == repr([np.array([[1, 3], [2, 256]], np.int16), {1: (np.nan,)}, np.float32(1.5)])
    model.save(path)
    assert read_parts(path)[0] == parts


def test_the_file_has_the_usual_permissions(path, tmp_path):
    (tmp_path / "plain").touch()
    Box(1).save(path)
    assert path.stat().st_mode == (tmp_path / "plain").stat().st_mode


def test_a_full_disk_leaves_the_earlier_file(path, monkeypatch):
    def fill_disk(tensors, draft, metadata):
        draft.write_bytes(b"half")
        raise SafetensorError("No space left on device")

    Box(1).save(path)
    monkeypatch.setattr(model_file, "save_file", fill_disk)
    with pytest.raises(OSError, match="No space left"):
        Box(2).save(path)
    assert mlwgpu.load(path).content == 1
    assert os.listdir(path.parent) == [path.name]


def test_what_would_not_load_is_not_saved(path):
    class Mine(Box):
        pass

    circular, endless = Box(None), []
    circular.content = [circular]
    endless.append(endless)
    for model, cause in [
        (Mine(1), "subclass of your own"),
        (circular, "contains itself"),
        (Box(endless), "RecursionError"),
        (Box(mlwgpu.device.CPU), r"Device is not a Saveable.*io\.Box\.content"),
        (Lookup(np.array([9])), "past the end"),
    ]:
        with pytest.raises(ValueError, match=cause):
            model.save(path)
    assert not path.exists()
