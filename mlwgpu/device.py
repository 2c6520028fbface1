"""The only place that knows whether there is a GPU. Choosing a device does not start CUDA."""

import ctypes
import os
import sys
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import Any

Array = Any  # a NumPy or a CuPy array

NAMES = ("auto", "cpu", "cuda")


def _free_host_bytes() -> int:
    """The least of what the machine, a container and a limit on address space leave."""
    psutil = import_module("psutil")
    free, process = psutil.virtual_memory().available, psutil.Process()
    with suppress(OSError, ValueError):  # no container, or no cap on it
        free = min(free, int(Path("/sys/fs/cgroup/memory.max").read_text()) - process.memory_info().rss)
    if hasattr(process, "rlimit") and (cap := process.rlimit(psutil.RLIMIT_AS)[0]) > 0:
        free = min(free, cap - process.memory_info().vms)
    return int(free)


@dataclass(frozen=True)
class Device:
    """Where arrays live, and the kernels that work on them."""

    name: str

    @cached_property
    def xp(self) -> ModuleType:
        return import_module("cupy" if self.name == "cuda" else "numpy")

    @cached_property
    def kernels(self) -> ModuleType:
        return import_module(f"mlwgpu.kernels.{self.name}")

    def __reduce__(self) -> str:
        return self.name.upper()

    def put(self, array: Array, dtype: Any = None) -> Array:
        """The array on this device; no copy if it is there already."""
        return self.xp.asarray(array if self.name == "cuda" else to_host(array), dtype=dtype)

    def free_bytes(self) -> int:
        if self.name == "cuda":
            return int(self.xp.cuda.runtime.memGetInfo()[0] + self.xp.get_default_memory_pool().free_bytes())
        return _free_host_bytes()

    def synchronize(self) -> None:
        if self.name == "cuda":
            self.xp.cuda.get_current_stream().synchronize()


CPU, CUDA = Device("cpu"), Device("cuda")


def device_of(array: Array) -> Device:
    cupy = sys.modules.get("cupy")
    return CUDA if cupy is not None and isinstance(array, cupy.ndarray) else CPU


def to_host(array: Array) -> Array:
    return array.get() if device_of(array) is CUDA else array


def _count_gpus() -> int:
    """Asks the driver's management library, which, unlike CUDA itself, leaves a later fork usable."""
    if os.environ.get("CUDA_VISIBLE_DEVICES", "0").strip() in ("", "-1"):
        return 0
    try:
        nvml = ctypes.CDLL("nvml.dll" if sys.platform == "win32" else "libnvidia-ml.so.1")
    except OSError:
        return 0
    count = ctypes.c_uint(0)
    if nvml.nvmlInit_v2() == 0:
        nvml.nvmlDeviceGetCount_v2(ctypes.byref(count))
        nvml.nvmlShutdown()
    return count.value


@cache
def missing_for_cuda() -> tuple[str, ...]:
    """What stands between this process and a GPU; empty if nothing does."""
    packages = {"cupy": "CuPy", "numba_cuda_mlir": "the numba-cuda-mlir compiler"}
    missing = [f"{title} is not installed" for module, title in packages.items() if find_spec(module) is None]
    if _count_gpus() == 0:
        missing.append("no NVIDIA GPU is visible")
    return tuple(missing)


REQUESTED = os.environ.get("MLWGPU_DEVICE", "").strip().lower() or "auto"


def resolve_device(name: str = "auto") -> Device:
    """The device that `name` stands for. A request for CUDA never falls back to the CPU."""
    source, name = ("MLWGPU_DEVICE", REQUESTED) if name == "auto" else ("device", name)
    if name not in NAMES:
        raise ValueError(f"{source} must be 'auto', 'cpu' or 'cuda', not {name!r}.")
    if name == "cuda" and missing_for_cuda():
        raise RuntimeError(
            f"{source} asks for CUDA, but {' and '.join(missing_for_cuda())}. "
            "The extras cuda12 and cuda13 install the GPU packages: pip install '.[cuda13]'."
        )
    return CPU if name == "cpu" or missing_for_cuda() else CUDA


def explain_default() -> str:
    """Why `device="auto"` means what it does."""
    if REQUESTED != "auto":
        return f"MLWGPU_DEVICE is {REQUESTED}"
    return " and ".join(missing_for_cuda()) or "CuPy, the compiler and a GPU are all there"
