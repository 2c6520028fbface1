"""A Dask cluster that listens on loopback only."""

from contextlib import contextmanager

import pytest


@contextmanager
def local_client(n_workers):
    distributed = pytest.importorskip("distributed")
    places = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}
    with (
        distributed.LocalCluster(n_workers=n_workers, threads_per_worker=1, **places) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client
