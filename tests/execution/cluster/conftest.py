"""A real cluster: a scheduler and two worker processes on this machine's loopback address."""

import logging
import os
from unittest import mock

import dask
import pytest
from distributed import Client, LocalCluster

from gpuframe.execution.cluster import workers


@pytest.fixture(scope="module")
def client():
    """The workers inherit GPUFRAME_TARGET, so on a GPU they share it."""
    loopback = "127.0.0.1:0"  # Dask serves health checks even without a dashboard.
    settings = {
        "distributed.diagnostics.nvml": False,  # Containers may refuse NVML.
        # Dask gives a worker up if it is down this long after a death, even from a later kill.
        "distributed.deploy.lost-worker-timeout": "1 day",
    }
    with (
        mock.patch.dict(os.environ),  # Dask sets its workers' variables in this process.
        dask.config.set(settings),
        LocalCluster(
            host="127.0.0.1",
            n_workers=2,
            threads_per_worker=1,
            memory_limit=None,
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": loopback},
            silence_logs=logging.CRITICAL,
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture
def parts_of(monkeypatch):
    """Splits a few thousand rows as a cluster splits billions."""

    def parts_of(nbytes):
        monkeypatch.setattr("gpuframe.execution.partitioned.workers._MAX_PARTITION_BYTES", nbytes)
        monkeypatch.setattr(workers, "_MAX_BROADCAST_BYTES", nbytes)

    return parts_of
