"""Running a plan's tasks on a Dask cluster. Dask is imported only by whoever makes the client."""

from __future__ import annotations

import sys
from collections.abc import Callable
from concurrent.futures import CancelledError
from contextlib import closing
from typing import TYPE_CHECKING, Any

from gpuframe.columns import Table
from gpuframe.execution.cluster.tasks import RecomputedError
from gpuframe.execution.cluster.workers import ClusterWorkers
from gpuframe.execution.partitioned import Workers
from gpuframe.user_warnings import warn
from planner.errors import InvalidOperationError, TargetError

if TYPE_CHECKING:
    from distributed import Client

_ATTEMPTS = 4


class Cluster:
    def __init__(self, client: Client) -> None:
        self._client, self._distributed = client, _library_of(client)

    def run(self, query: Callable[[Workers], Table]) -> Table:
        """The query starts again if a lost result comes out differently the second time."""
        for _ in range(_ATTEMPTS):
            try:
                with closing(ClusterWorkers(self._client)) as workers:
                    table = query(workers)
            except RecomputedError:
                continue
            except self._distributed.KilledWorker as error:
                raise TargetError(
                    "collect: one task of the query was running on several workers when they died. "
                    "If they ran out of host memory, lower memory_limit, which sizes the tasks."
                ) from error
            except CancelledError as error:
                raise TargetError(
                    "collect: the scheduler cancelled the query, as it does when the cluster "
                    "restarts or closes. Run the query again."
                ) from error
            for message in workers.warnings:
                warn(message)
            return table
        raise TargetError(
            f"collect: workers were lost in each of {_ATTEMPTS} attempts. "
            "See their logs for the cause."
        )


def _library_of(client: Any) -> Any:
    distributed = sys.modules.get("distributed")
    if distributed is None or not isinstance(client, distributed.Client):
        raise InvalidOperationError(
            f"collect: client must be a distributed.Client, not {type(client).__name__}. "
            "The extra gpuframe[dask] installs it."
        )
    if client.asynchronous:
        raise InvalidOperationError("collect: the client is asynchronous. Pass a blocking one.")
    if client.status in ("closing", "closed"):
        raise InvalidOperationError("collect: the client is closed. Pass an open one.")
    return distributed
