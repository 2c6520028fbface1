"""The choice of device, a quick import, and the cache of compiled kernels."""

import os
import shutil
from pathlib import Path

import pytest

import mlwgpu
from mlwgpu import device
from tests.forest.oracles import run_python

HUM = """
import mlwgpu
from mlwgpu.kernels.cpu.weights import count_wins
print(mlwgpu.hum_score([0, 1], [[1, 0], [0, 1]], device="cpu"), sum(count_wins.stats.cache_hits.values()))
"""


@pytest.fixture
def machine(monkeypatch):
    def pretend(requested="auto", packages=("cupy", "numba_cuda_mlir"), n_gpus=1):
        monkeypatch.setattr(device, "REQUESTED", requested)
        monkeypatch.setattr(device, "find_spec", lambda name: name if name in packages else None)
        monkeypatch.setattr(device, "_count_gpus", lambda: n_gpus)
        monkeypatch.setattr(device, "missing_for_cuda", device.missing_for_cuda.__wrapped__)

    return pretend


@pytest.mark.parametrize(
    ("lack", "reason"),
    [
        ({"packages": ["numba_cuda_mlir"]}, "CuPy is not installed"),
        ({"packages": ["cupy"]}, "compiler is not installed"),
        ({"n_gpus": 0}, "no NVIDIA GPU"),
    ],
)
def test_cuda_needs_cupy_the_compiler_and_a_gpu(machine, lack, reason):
    machine(**lack)
    assert device.resolve_device() is device.CPU and reason in device.explain_default()
    with pytest.raises(RuntimeError, match=reason):
        device.resolve_device("cuda")


@pytest.mark.parametrize(
    ("variable", "parameter", "expected"),
    [("auto", "auto", "cuda"), ("cpu", "auto", "cpu"), ("cpu", "cuda", "cuda"), ("cuda", "cpu", "cpu")],
)
def test_the_parameter_overrides_the_variable_which_overrides_the_machine(machine, variable, parameter, expected):
    machine(variable)
    assert device.resolve_device(parameter).name == expected


@pytest.mark.parametrize(("variable", "error"), [("cuda", RuntimeError), ("gpu", ValueError)])
def test_a_variable_that_cannot_be_obeyed_is_named(machine, variable, error):
    machine(variable, n_gpus=0)
    with pytest.raises(error, match="MLWGPU_DEVICE"):
        device.resolve_device()


def test_importing_and_choosing_a_device_load_nothing_heavy():
    script = (
        "import sys, mlwgpu; mlwgpu.device.missing_for_cuda(); print(mlwgpu.device.explain_default(), "
        "*{'numpy', 'numba', 'sklearn', 'pandas', 'cupy', 'numba_cuda_mlir'} & set(sys.modules))"
    )
    assert run_python(script, env=os.environ | {"MLWGPU_DEVICE": " CPU "}) == "MLWGPU_DEVICE is cpu"


@pytest.fixture
def install(tmp_path):
    """A copy of the package that nothing has been compiled for, and how to run a script beside it."""
    shutil.copytree(Path(mlwgpu.__file__).parent, tmp_path / "mlwgpu", ignore=shutil.ignore_patterns("__pycache__"))
    (tmp_path / "file").touch()
    env = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
    env |= dict.fromkeys(("HOME", "XDG_CACHE_HOME"), str(tmp_path / "file"))
    return tmp_path / "mlwgpu", lambda script: run_python(script, cwd=tmp_path, env=env)


def test_a_second_process_loads_kernels_from_disk_until_a_rule_changes(install):
    package, run = install
    assert [run(HUM), run(HUM)] == ["1.0 0", "1.0 1"]
    rules = package / "kernels" / "weight_rules.py"
    rules.write_text(rules.read_text("utf-8") + "\ndef count_cheapest(tuples, members, n_orders): return 2\n", "utf-8")
    assert run(HUM) == "0.5 0"


def test_an_install_where_nothing_can_be_written_still_works(install):
    package, run = install
    for folder in [package, *filter(Path.is_dir, package.rglob("*"))]:
        (folder / "__pycache__").touch()  # a file in the way stops root too, as permissions would not
    assert run(HUM) == "1.0 0" and not list(package.parent.rglob("*.nbi"))
