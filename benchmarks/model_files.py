"""Time to save and load a model of 200 MB in 48 arrays. Run as `python -m benchmarks.model_files`."""

import statistics
import tempfile
import timeit
from pathlib import Path

import numpy as np

import mlwgpu
from mlwgpu.study import DenseNetwork

LAYERS, WIDTH, REPEATS = 24, 1024, 5


def main() -> None:
    rng = np.random.default_rng(0)
    model = DenseNetwork(list(rng.random((LAYERS, WIDTH, WIDTH))), list(rng.random((LAYERS, WIDTH))))
    save, load = mlwgpu.save, mlwgpu.load  # imports them before the clock starts
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model.mlw"
        for name, action in {"save": lambda: save(model, path), "load": lambda: load(path)}.items():
            seconds = timeit.repeat(action, number=1, repeat=REPEATS)
            megabytes = path.stat().st_size / 1e6
            print(f"{name} {megabytes:.0f} MB: median {statistics.median(seconds):.2f} s, slowest {max(seconds):.2f} s")


if __name__ == "__main__":
    main()
