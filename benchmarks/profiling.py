"""Profiles one warm fit of a workload: python -m benchmarks profiling TOOL [WORKLOAD] [KIND]"""

import argparse
import cProfile
import pstats
import shutil
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import joblib

import mlwgpu
from benchmarks import peers
from benchmarks.harness import Case, Options, Trial
from benchmarks.learning import of_kind
from benchmarks.suites import forests, model
from benchmarks.synthetic import WORKLOADS
from mlwgpu.device import CUDA, NAMES, resolve_device

# Each runs this script again as "bare". Nsight records only the warm fit; perf records the warm-up too.
OUTSIDE = {
    "ncu": "ncu --clock-control none --profile-from-start off --set {sections} --force-overwrite --export {out}",
    "nsys": "nsys profile --trace cuda,nvtx --capture-range cudaProfilerApi --force-overwrite true --output {out}",
    "perf": "perf record --output {out}.perf --",
}


def _fit_of(given: argparse.Namespace) -> tuple[Trial, Callable[[], Any]]:
    options = Options(resolve_device(given.device), tiny=given.size == "tiny", trees=given.trees)
    trial = Trial(
        Case(given.workload, given.kind, forests.ours), options, options.device, given.threads, lambda _: None
    )
    if given.workload in WORKLOADS:
        load, _, fit = forests.prepare(trial)
        return trial, partial(fit, load.n_trees)
    data = model.paper_sized(options)
    return trial, partial(of_kind(trial, "model", 300)(data, 0).fit, trial.put(data.X), trial.put(data.y))


def stages(trial: Trial, fit: Callable[[], Any], out: Path) -> None:
    with mlwgpu.profile() as profile:
        fit()
    print(profile)
    profile.save_trace(f"{out}.trace.json")


def cprofile(trial: Trial, fit: Callable[[], Any], out: Path) -> None:
    with cProfile.Profile() as profile:
        trial.time(fit)
    profile.dump_stats(f"{out}.pstats")
    pstats.Stats(profile).strip_dirs().sort_stats("tottime").print_stats(25)


def bare(trial: Trial, fit: Callable[[], Any], out: Path) -> None:
    if trial.device is CUDA:
        with import_module("cupyx.profiler").profile(), mlwgpu.profile():  # stages are NVTX ranges only in a profile
            trial.time(fit)
    else:
        print(f"{trial.time(fit)[0]:.4g} s")


INSIDE = {tool.__name__: tool for tool in (stages, cprofile, bare)}


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("tool", choices=[*INSIDE, *OUTSIDE])
    add("workload", nargs="?", choices=[*WORKLOADS, "model"], default="scan")
    add("kind", nargs="?", choices=peers.KINDS, default="random")
    add("--device", choices=NAMES, default="auto")
    add("--threads", type=int, default=joblib.cpu_count())
    add("--trees", type=int)
    add("--size", choices=("tiny", "full"), default="full")
    add("--sections", default="basic", help="ncu's --set, such as full, which replays each kernel far more often")
    add("--out", type=Path, default=Path("build/benchmarks/profiles"), help="a folder (default: %(default)s)")
    return parser


def main(arguments: list[str]) -> int:
    parser = _parser()
    given = parser.parse_args(arguments)
    given.out.mkdir(parents=True, exist_ok=True)
    out = given.out / f"{given.workload}-{given.kind}"
    if given.tool in OUTSIDE:
        if not shutil.which(given.tool):
            parser.error(f"{given.tool} is not on the PATH.")
        tool = [word.format(out=out, sections=given.sections) for word in OUTSIDE[given.tool].split()]
        arguments[arguments.index(given.tool)] = "bare"
        return subprocess.call([*tool, sys.executable, "-m", "benchmarks.profiling", *arguments])
    trial, fit = _fit_of(given)
    trial.time(fit)  # loads the kernels
    INSIDE[given.tool](trial, fit, out)
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
