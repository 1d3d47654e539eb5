"""Where the models run: in this process, or on a Ray cluster. Only this process touches the store."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from typing import Any

from tonewatch.core.errors import ModelError, TonewatchError

# Each worker holds a model of over a gigabyte, so it should have several cores to show for it.
CORES_PER_WORKER = 4
RETRIES = 10


class Workers:
    """This process alone."""

    count = 1

    def submit[Result](self, work: Callable[..., Result], *arguments: Any) -> Future[Result]:
        done: Future[Result] = Future()
        done.set_result(work(*arguments))
        return done


def _attempt(work: Callable[..., Any], *arguments: Any) -> Any:
    """Ray would wrap our errors in a traceback."""
    try:
        return work(*arguments)
    except TonewatchError as error:
        return error


class RayWorkers(Workers):
    """Tasks, not actors: Ray reuses a worker, which keeps its model, and runs a lost task again on any node."""

    def __init__(self, device: str) -> None:
        import ray

        nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
        gpus = [int(node["GPU"]) for node in nodes if node.get("GPU", 0) >= 1]
        cores = [int(node["CPU"]) for node in nodes if node.get("CPU", 0) >= 1]
        if gpus and device != "cpu":
            needs = {"num_gpus": 1, "num_cpus": 0}
            self.count = sum(gpus)
        elif cores:
            each = min(CORES_PER_WORKER, *cores)
            needs = {"num_cpus": each}
            self.count = sum(count // each for count in cores)
        else:
            raise ModelError("The Ray cluster has no processors to give.")
        # Without max_calls=0, Ray ends a GPU worker after every task.
        self._task = ray.remote(**needs, max_calls=0, max_retries=RETRIES, scheduling_strategy="SPREAD")(_attempt)

    def submit[Result](self, work: Callable[..., Result], *arguments: Any) -> Future[Result]:
        outcome: Future[Result] = Future()

        def settle(finished: Future[Any]) -> None:
            if failure := finished.exception():
                outcome.set_exception(ModelError(f"A Ray task failed: {str(failure).strip().splitlines()[-1]}"))
            elif isinstance(finished.result(), TonewatchError):
                outcome.set_exception(finished.result())
            else:
                outcome.set_result(finished.result())

        self._task.remote(work, *arguments).future().add_done_callback(settle)
        return outcome


@contextmanager
def workers_at(address: str | None, device: str) -> Iterator[Workers]:
    if address is None:
        yield Workers()
        return
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    try:
        import ray
    except ImportError:
        raise ModelError('Scoring on a cluster needs Ray: pip install "tonewatch[ray]".') from None
    ours = not ray.is_initialized()
    try:
        ray.init(address, ignore_reinit_error=True, logging_level="ERROR", log_to_driver=False)
    except (OSError, ValueError, RuntimeError) as error:
        raise ModelError(f"Cannot reach the Ray cluster at {address}: {str(error).strip().splitlines()[0]}") from None
    try:
        yield RayWorkers(device)
    finally:
        if ours:
            ray.shutdown()
