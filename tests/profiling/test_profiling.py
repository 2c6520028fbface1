import json
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from types import SimpleNamespace

import numba
import numpy as np
import pytest
from numba.core import event

import mlwgpu
from mlwgpu.profiling import stage


def by_name(profile):
    return {"/".join(total.path[1:]): total for total in profile.stages}


def test_stages_do_nothing_outside_a_profile():
    threads = threading.active_count()
    with mlwgpu.profile() as profile:
        pass
    with stage("late"):
        numba.njit(lambda: 1)()
    assert list(by_name(profile)) == [""]
    assert stage("one") is stage("another")
    assert threading.active_count() <= threads


def test_runs_add_up_under_their_parents_in_order_of_first_start():
    with mlwgpu.profile() as profile:
        for inner in ("grow", "vote", "grow"):
            with stage("layer"), stage(inner):
                time.sleep(0.01)
            with stage("bin"):
                pass
    totals = by_name(profile)
    calls = [(name, total.calls) for name, total in totals.items()]
    assert calls == [("", 1), ("layer", 3), ("layer/grow", 2), ("layer/vote", 1), ("bin", 3)]
    assert 0.02 <= totals["layer/grow"].seconds <= totals["layer"].seconds - 0.01 <= totals[""].seconds
    lines = str(profile).splitlines()
    assert lines[1].split()[3] == "100%"
    assert lines[3].startswith("    grow") and lines[3].split()[1] == "2"


def test_memory_freed_inside_a_stage_counts_towards_its_peak():
    with mlwgpu.profile() as profile:
        with stage("large"):
            block = np.ones(100_000_000, np.uint8)
            time.sleep(0.3)
            del block
        with stage("small"):
            pass
    totals = by_name(profile)
    assert totals[""].host_bytes >= totals["large"].host_bytes > totals["small"].host_bytes + 80e6


def test_a_pools_stages_and_compilation_nest_under_the_stage_that_waits():
    double = numba.njit(lambda x: 2 * x)

    def grow(number):
        with stage("tree"):
            return double(number)

    with mlwgpu.profile() as profile, stage("forest"), ThreadPoolExecutor(4) as pool:
        assert sum(pool.map(grow, range(200))) == 199 * 200
    totals = by_name(profile)
    assert list(totals) == ["", "forest", "forest/tree", "forest/tree/compilation"]
    assert totals["forest/tree"].calls == 200


def test_a_compilation_that_began_before_the_profile_is_ignored():
    event.start_event("numba:compiler_lock")
    with mlwgpu.profile() as profile:
        event.end_event("numba:compiler_lock")
        numba.njit(lambda: 1)()
    assert list(by_name(profile)) == ["", "compilation"]


def test_profiles_nest_and_survive_an_error():
    with pytest.raises(KeyError), mlwgpu.profile() as outer, stage("a"), mlwgpu.profile() as inner, stage("b"):
        raise KeyError
    assert (list(by_name(outer)), list(by_name(inner))) == (["", "a", "a/b"], ["", "b"])
    assert stage("one") is stage("another")


def test_the_trace_holds_each_run_in_microseconds(tmp_path):
    with mlwgpu.profile() as profile, stage('say "α"'):
        time.sleep(0.01)
    profile.save_trace(tmp_path / "trace.json")
    inner, outer = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    assert (inner["name"], inner["ph"], inner["tid"]) == ('say "α"', "X", threading.get_native_id())
    assert (
        outer["ts"] <= inner["ts"] <= inner["ts"] + 10_000 <= inner["ts"] + inner["dur"] <= outer["ts"] + outer["dur"]
    )


def test_stages_are_nvtx_ranges_only_while_profiling(monkeypatch):
    ranges = []

    @contextmanager
    def annotate(name, domain):
        yield
        ranges.append((domain, name))

    monkeypatch.setitem(sys.modules, "nvtx", SimpleNamespace(annotate=annotate))
    with stage("off"), mlwgpu.profile(), stage("on"):
        pass
    assert ranges == [("mlwgpu", "on")]


class FakeCuPy:
    """The few calls that a profile makes. All but the driver's would start CUDA."""

    def __init__(self):
        self.context, self.used, self.calls, self.hooks = 0, 0, [], {}
        hooks = self.hooks

        class MemoryHook:
            def __enter__(self):
                assert self.name not in hooks
                hooks[self.name] = self

            def __exit__(self, *_):
                del hooks[self.name]

        self.cuda = SimpleNamespace(
            MemoryHook=MemoryHook,
            driver=SimpleNamespace(ctxGetCurrent=self.current_context),
            get_current_stream=lambda: SimpleNamespace(synchronize=lambda: self.calls.append("synchronize")),
        )

    def current_context(self):
        if not self.context:
            raise RuntimeError("CUDA_ERROR_NOT_INITIALIZED")
        return self.context

    def get_default_memory_pool(self):
        self.calls.append("pool")
        return SimpleNamespace(used_bytes=lambda: self.used)

    def allocate_and_free(self, size):
        self.context, self.used = 1, size
        for hook in self.hooks.values():
            hook.malloc_postprocess(size=size)
        self.used = 0


def test_the_gpu_is_touched_only_while_profiling_and_once_in_use(monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", cupy := FakeCuPy())
    with mlwgpu.profile() as profile, stage("on the host"):
        pass
    assert cupy.calls == [] and "GPU" not in str(profile)
    with stage("not profiled"):
        cupy.allocate_and_free(1)
    assert cupy.calls == []
    with mlwgpu.profile() as profile:
        with stage("grow"):
            cupy.allocate_and_free(7_000_000)
            cupy.calls.clear()
        assert "synchronize" in cupy.calls
        with stage("vote"):
            cupy.allocate_and_free(2_000_000)
    assert [line.split()[-1] for line in str(profile).splitlines()] == ["MB", "7", "7", "2"]


@pytest.mark.gpu
def test_a_stage_ends_when_its_gpu_work_does():
    import cupy

    with mlwgpu.profile() as profile:
        with stage("sum"):
            cupy.cumsum(cupy.ones(50_000_000, "f4"))
        assert cupy.cuda.get_current_stream().done
    assert by_name(profile)["sum"].gpu_bytes >= 400e6
