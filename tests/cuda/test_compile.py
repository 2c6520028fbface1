"""Every kernel compiles to PTX, which catches what the emulator cannot: typing errors and compiler faults."""

import pickle
import re
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

import mlwgpu
from tests.cuda import emulator
from tests.cuda.cases import fit_forest, make

ROOT = Path(__file__).parents[2]


@pytest.mark.skipif(find_spec("numba_cuda_mlir") is None, reason="the CUDA compiler is not installed")
def test_every_kernel_compiles(tmp_path):
    emulator.launched.clear()
    with emulator.emulated_gpu() as cupy:
        fit_forest("spilled classes", 52, 1, "cuda", cupy.asarray)
        fit_forest("two targets", 40, 1, "cuda", cupy.asarray)
        X, y = make(9, 3, 3)
        mlwgpu.MultiGrainedScanner([2], n_trees=1, device="cuda").fit(X, y)
        mlwgpu.device.CUDA.kernels.column_range(cupy.asarray(X, "float32"))
        (tmp_path / "kernels").write_bytes(pickle.dumps(sorted(emulator.launched, key=repr)))
    command = [sys.executable, "-m", "tests.cuda.compile_for_h100", tmp_path / "kernels"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-3000:]
    drivers = "".join(path.read_text() for path in (ROOT / "kernels" / "cuda").glob("*.py"))
    assert {line.split()[0] for line in done.stdout.splitlines()} == set(re.findall(r'Kernel\("([\w.]+)"', drivers))
