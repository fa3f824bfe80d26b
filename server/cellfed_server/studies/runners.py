"""Where a sweep's orders are carried out."""

from concurrent.futures import Future, ThreadPoolExecutor
from typing import Protocol

from cellfed_server.studies.orders import Answer, Order
from cellfed_server.studies.processes import WorkerProcesses


class Runner(Protocol):
    slots: int
    """How many runs go on at once."""

    def submit(self, order: Order, orders_after: int = 0) -> Future[Answer]:
        """Orders start in turn. Once the answer is in, the run is in the order's folder."""

    def close(self) -> None: ...


class LocalRunner:
    def __init__(self, jobs: int, expected_runs: int) -> None:
        self.slots = jobs
        self._processes, self._threads = WorkerProcesses(), ThreadPoolExecutor(jobs)
        self._processes.start_ahead(min(jobs, expected_runs))  # they load torch while the first is timed

    def submit(self, order: Order, orders_after: int = 0) -> Future[Answer]:
        # The last runs take up the cores that the others leave. No result depends on that.
        cores = 1 if order.folder is None else -(-self.slots // (orders_after + 1))
        return self._threads.submit(self._processes.ask, order.model_copy(update={"cores": cores}))

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        self._processes.close()
        self._threads.shutdown()
