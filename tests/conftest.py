import os
import signal
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from mlwgpu.device import missing_for_cuda

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=25, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def pytest_configure():
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job starts with Ctrl-C ignored


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and missing_for_cuda():
        pytest.skip(" and ".join(missing_for_cuda()))


@pytest.fixture(scope="session")
def data_dir():
    if not os.environ.get("MLWGPU_DATA"):
        pytest.skip("MLWGPU_DATA does not name the folder of real data")
    return Path(os.environ["MLWGPU_DATA"]).resolve()
