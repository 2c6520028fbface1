import copy
import pickle
import random
import tracemalloc
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from safetensors.numpy import save_file

import mlwgpu
from tests.model_files.parts import Box, Centre, Lookup, box, forge, read_parts

BYTES = {"tensor": ["0"]}
ARRAY = {"array": ["|u1", [8], "C", BYTES]}


def test_every_truncation_and_every_changed_byte_is_refused(path):
    Lookup(np.arange(3)).save(path)
    whole = path.read_bytes()
    for at in range(len(whole)):
        for damaged in (whole[:at], whole[:at] + bytes([whole[at] ^ 1 << at % 8]) + whole[at + 1 :]):
            path.write_bytes(damaged)
            with pytest.raises(ValueError, match=r"model\.mlw cannot be loaded"):
                mlwgpu.load(path)


def test_foreign_and_missing_files(path):
    with pytest.raises(FileNotFoundError):
        mlwgpu.load(path)
    with pytest.raises(OSError):
        mlwgpu.load(path.parent)
    path.write_bytes(pickle.dumps(list(range(99))))
    with pytest.raises(ValueError, match="pickle or joblib"):
        mlwgpu.load(path)
    save_file({"weight": np.ones(3)}, path)
    with pytest.raises(ValueError, match="not an mlwgpu model"):
        mlwgpu.load(path)


def test_a_newer_format_asks_for_an_upgrade(path):
    with pytest.raises(ValueError, match=r"format 99, from mlwgpu 9\.9.*Upgrade"):
        mlwgpu.load(forge(path, "not even JSON", version=99))


@pytest.mark.parametrize("name", ["os.system", "saving.Saveable", "device.Device", "io.atomic", "io.__class__", "Box"])
def test_only_our_saveable_classes_are_built(path, name):
    with pytest.raises(ValueError, match="no model class"):
        mlwgpu.load(forge(path, [{"object": [name, {"dict": []}, {"dict": []}]}]))


@pytest.mark.parametrize("key", ["save", "_check_state", "doubled", "LIMIT", "__class__", "__array__", "a b"])
def test_a_file_cannot_replace_part_of_a_class(path, key):
    with pytest.raises(ValueError, match="would replace"):
        mlwgpu.load(forge(path, [box(1, key)]))


def test_an_inner_objects_own_check_runs(path):
    Box([Lookup(np.array([1], np.uint8))]).save(path)
    with pytest.raises(ValueError, match=r"past the end.*io\.Lookup"):
        mlwgpu.load(forge(path, read_parts(path)[0], {"0": b"\x09"}))


@pytest.mark.parametrize(
    ("parts", "cause"),
    [
        ([], "not valid"),
        ([[1], box({"part": [0]})], "neither an object"),
        ([ARRAY], "not a model"),
        ([box({"part": [0]})], "out of place"),
        ([ARRAY, box({"part": [-1]})], "out of place"),
        ([box({"eval": ["1"]})], "unknown"),
        ([box([BYTES, BYTES])], "KeyError"),
        ([box({"array": ["|O", [1], "C", BYTES]})], "not valid"),
        ([box({"array": [[["a", "|O"]], [1], "C", BYTES]})], "not valid"),
        ([box({"array": ["<f8", [10**12], "C", BYTES]})], "reshape"),
        ([box({"array": ["|b1", [8], "C", BYTES]})], "no such values"),
        ([box({"array": ["<U2", [1], "C", BYTES]})], "no such values"),
        ([box({"objects": [[10**12], [1]]})], "reshape"),
        ([box({"random_state": [[1] * 624, 10**9, 0, 0.0]})], "position"),
        ([ARRAY, box({"index": [[{"part": [0]}, "float64", None]]})], "out of place"),
        ([box(1), box({"dict": [[{"tuple": [{"part": [0]}]}, 1]]})], "out of place"),
        ([box({"index": [[ARRAY, "U99999999", None]]})], "No index"),
        ([box({"categories": [{"objects": [[10**12, 0], []]}, False]})], "not an index"),
        ("[" * 100_000 + "]" * 100_000, "RecursionError"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_content_that_passes_the_checksum_is_still_checked(path, parts, cause):
    with pytest.raises(ValueError, match=cause):
        mlwgpu.load(forge(path, parts, {"0": b"\xff" * 8}))


def lists_in(node):
    if isinstance(node, list) and node:
        yield node
    for child in node.values() if isinstance(node, dict) else node if isinstance(node, list) else ():
        yield from lists_in(child)


@pytest.mark.filterwarnings("ignore")
def test_mutated_descriptions_load_or_raise_value_error_in_little_memory(path, rounds=500):
    values = [Lookup(np.arange(3)), Centre().set_output(transform="pandas").fit(np.eye(2)), np.random.RandomState(0)]
    values += [pd.CategoricalIndex(["a"]), pd.cut([1, 2], 2).categories, np.array(["ab"]), np.True_, {(1,): slice(2)}]
    Box(values).save(path)
    parts, tensors = read_parts(path)
    odd = [None, -1, 0, 10**8, 10**30, 1e308, "", "O", "T", "V0", "U0", "U99999999", "S99999999", "(9999,9999)f8", {}]
    odd += [item for place in lists_in(parts) for item in place]
    chance, loaded = random.Random(0), 0
    tracemalloc.start()
    try:
        for _ in range(rounds):
            mutant = copy.deepcopy(parts)
            for _ in range(chance.randint(1, 2)):
                place = chance.choice(list(lists_in(mutant)))
                at = chance.randrange(len(place))
                place[at : at + chance.choice([0, 1, 1, 1])] = copy.deepcopy(
                    chance.choices(odd, k=chance.randint(0, 1))
                )
            with suppress(ValueError):
                loaded += isinstance(mlwgpu.load(forge(path, mutant, tensors)), Box)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert 0 < loaded < rounds
    assert peak < 30e6
