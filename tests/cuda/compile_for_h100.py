"""Run as a script: compiles the kernels listed in a pickle, with no GPU, and prints the size of each one's PTX."""

import pickle
import sys
from pathlib import Path

from numba_cuda_mlir import tools

from tests.cuda import fake_cupy

if __name__ == "__main__":
    tools.get_gpu_compute_capability = lambda as_type=str: (9, 0) if as_type is tuple else "sm_90a"
    sys.modules["cupy"] = fake_cupy
    from mlwgpu.kernels.cuda.compile import compile_kernel
    from mlwgpu.kernels.cuda.launch import Kernel

    for kernel, forms in pickle.loads(Path(sys.argv[1]).read_bytes()):
        result = compile_kernel(Kernel(*kernel), forms)
        assert result.metadata["cubin"] and "call.uni" not in result.ptx, "a device function was not inlined"
        print(kernel[0], len(result.ptx))
