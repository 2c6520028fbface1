"""Alters a real model file, gives it a valid checksum, and uses whatever loads.

python -m tests.model_files.fuzz FOLDER ROUNDS [SEED]. Any error is a pass, except running out of memory; a crash, a
hang and a runaway allocation end the process with a failure. The file at fault stays in FOLDER.
"""

import copy
import faulthandler
import json
import random
import sys
import tracemalloc
import warnings
from collections import Counter
from pathlib import Path

import numpy as np

import mlwgpu
from tests.model_files.make_fixtures import forest_models
from tests.model_files.parts import forge, read_parts

USES = ("predict", "predict_proba", "transform", "apply", "feature_importances_")
MOST_BYTES, MOST_SECONDS = 1 << 26, 60  # the time allows for compiling
NUMBERS = (-(2**63), -1, 0, 1, 2, 3, 255, 4096, 2**20, 2**25, 2**31 - 1, 2**32, 2**62, 2**70, 0.5, 1.0, 1e300)
OTHERS = (None, True, "", "cuda", [], {"tuple": []}, {"float": ["nan"]}, {"scalar": ["|u1", "ff"]})


def _places(node):
    """Every (container, key) in a JSON value."""
    for key in node if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ():
        yield node, key
        yield from _places(node[key])


def _alter_number(rng, parts, tensors):
    holder, key = rng.choice([(holder, key) for holder, key in _places(parts) if type(holder[key]) in (int, float)])
    holder[key] = rng.choice([rng.choice(NUMBERS), holder[key] + rng.choice([-1, 1])])


def _alter_attribute(rng, parts, tensors):
    pairs = [pair for part in parts if "object" in part for pair in part["object"][1]["dict"]]
    pair, other = rng.choice(pairs), rng.choice(pairs)
    pair[1] = copy.deepcopy(rng.choice([rng.choice(NUMBERS), rng.choice(OTHERS), other[1]]))


def _alter_list(rng, parts, tensors):
    items = rng.choice([holder[key] for holder, key in _places(parts) if type(holder[key]) is list and holder[key]])
    at = rng.randrange(len(items))
    items[at : at + 1] = copy.deepcopy(items[at : at + 1]) * rng.choice([0, 2])


def _alter_array(rng, parts, tensors):
    """Another type, shape or length, with as many bytes as that takes."""
    fields = rng.choice([part["array"] for part in parts if "array" in part])
    name = fields[3]["tensor"][0]
    fields[0] = rng.choice([fields[0], fields[0], "<i8", "<f8", "<f4", "|u1"])
    fields[1] = rng.choice([fields[1][::-1], [*fields[1], 1], [rng.randrange(size + 2) for size in fields[1]]])
    tensors[name] = np.resize(tensors[name], int(np.prod(fields[1])) * np.dtype(fields[0]).itemsize)


def _alter_bytes(rng, parts, tensors):
    data = rng.choice([each for each in tensors.values() if len(each) >= 8])
    at, source = (8 * rng.randrange(len(data) // 8) for _ in range(2))
    if rng.random() < 0.5:
        data[at : at + 8] = data[source : source + 8]  # a sound node in the wrong place
    else:
        data[at + rng.randrange(8)] ^= 1 << rng.randrange(8)


ALTERATIONS = (_alter_number, _alter_number, _alter_attribute, _alter_list, _alter_array, _alter_bytes, _alter_bytes)


def _use(path, X):
    try:
        model = mlwgpu.load(path)
    except ValueError:
        return "refused"
    outcome = "worked"
    for name in [name for name in USES if hasattr(type(model), name)]:
        try:
            found = getattr(model, name)
            if callable(found):
                found(X)
        except MemoryError as error:
            if "memory_limit" not in str(error):  # which is the file's to set
                raise
        except Exception:
            outcome = "failed in use"
    return outcome


def main(folder, n_rounds, seed="0"):
    path, counts, rng = Path(folder) / "altered.mlw", Counter(), random.Random(seed)
    faulthandler.enable()
    warnings.simplefilter("ignore")
    for name, (model, X) in forest_models().items():
        model.save(path)
        assert _use(path, X) == "worked"
        parts, tensors = read_parts(path)
        for _ in range(int(n_rounds)):
            altered = json.loads(json.dumps(parts)), {key: each.copy() for key, each in tensors.items()}
            rng.choice(ALTERATIONS)(rng, *altered)
            forge(path, *altered)
            faulthandler.dump_traceback_later(MOST_SECONDS, exit=True)
            tracemalloc.start()
            counts[_use(path, X)] += 1
            assert tracemalloc.get_traced_memory()[1] < MOST_BYTES, f"an altered {name} took too much memory"
            tracemalloc.stop()
    print(json.dumps(counts))


if __name__ == "__main__":
    main(*sys.argv[1:])
