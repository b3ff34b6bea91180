"""Run a function over chunks of rows: here, on threads, in processes or on a Dask cluster."""

from __future__ import annotations

import pickle
import signal
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Executor, Future, ThreadPoolExecutor, wait
from functools import partial
from numbers import Integral
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from robustsat.arrays import Ints
from robustsat.errors import InputError
from robustsat.verify.verifier import Verifier

Result = TypeVar("Result")

CHUNK_SECONDS = 0.2
CHUNK_CELLS = 2**19  # bounds the temporary arrays of a chunk

_resident: Verifier | None = None  # in a worker process, what its pool was started with


class Task(NamedTuple, Generic[Result]):
    """`function(verifier, *arguments(rows), stop=event)` answers the rows at those positions."""

    function: Callable[..., Result]
    arguments: Callable[[Ints], tuple[Any, ...]]


class Workers:
    """The search for labels releases the GIL and shares its model, so it gets threads.

    The other engines get processes.
    """

    def __init__(self, verifier: Verifier, n_jobs: Any = None, client: Any = None) -> None:
        if client is not None and not hasattr(client, "get_executor"):
            raise InputError(f"got client={client!r}; expected a dask.distributed.Client")
        self._verifier, self._client = verifier, client
        self._jobs = _checked_jobs(n_jobs)
        self._pool: _Pool | None = None
        self._largest = max(CHUNK_CELLS // max(len(verifier.columns), 32), 1)
        self._size = 1

    @property
    def is_serial(self) -> bool:
        return self._client is None and self._jobs == 1

    def map(
        self, task: Task[Result], rows: Ints, prompt: bool = False, singly: bool = False
    ) -> Iterator[tuple[Ints, Result]]:
        """Yield chunks of rows with their results, as they finish.

        Chunks are sized to take a fraction of a second, unless a single worker is in no hurry.
        """
        chunks = self._chunks(rows, 1 if singly else self._largest, prompt or not self.is_serial)
        if not self.is_serial:
            yield from self._map_on_pool(task, chunks)
            return
        for chunk in chunks:
            timed = _timed(task.function, self._verifier, task.arguments(chunk))
            yield chunk, self._learn(chunk, *timed)

    def close(self) -> None:
        """Stop all work. A later `map` starts afresh."""
        if self._pool is not None:
            pool, self._pool = self._pool, None
            pool.close()

    def _chunks(self, rows: Ints, largest: int, paced: bool) -> Iterator[Ints]:
        done = 0
        while done < len(rows):
            size = min(self._size, largest) if paced else largest
            if self._pool is not None:  # taper off, so that all workers finish together
                size = min(size, max((len(rows) - done) // (2 * self._pool.width), size // 16, 1))
            yield rows[done : done + size]
            done += size

    def _learn(self, chunk: Ints, result: Result, seconds: float) -> Result:
        fitting = int(len(chunk) * CHUNK_SECONDS / max(seconds, 1e-9))
        self._size = max(min(fitting, max(8 * len(chunk), self._size), self._largest), 1)
        return result

    def _map_on_pool(
        self, task: Task[Result], chunks: Iterator[Ints]
    ) -> Iterator[tuple[Ints, Result]]:
        pool = self._pool = self._pool or self._start()
        running: dict[Future[Any], Ints] = {}
        try:
            while True:
                while len(running) < 2 * pool.width and (chunk := next(chunks, None)) is not None:
                    running[pool.submit(task.function, task.arguments(chunk))] = chunk
                if not running:
                    return
                for future in wait(running, CHUNK_SECONDS, FIRST_COMPLETED).done:
                    finished = running.pop(future)
                    yield finished, self._learn(finished, *future.result())
        except BaseException:
            self.close()
            raise

    def _start(self) -> _Pool:
        if self._client is not None:
            return _cluster(self._verifier, self._client)
        if self._verifier.engines.searches:
            return _threads(self._verifier, self._jobs)
        return _processes(self._verifier, self._jobs)


class _Pool(NamedTuple):
    width: int
    submit: Callable[[Callable[..., Any], tuple[Any, ...]], Future[Any]]
    close: Callable[[], None]


def _threads(verifier: Verifier, jobs: int) -> _Pool:
    verifier.engines.search  # noqa: B018  (built once, and where Ctrl-C can reach it)
    executor, stop = ThreadPoolExecutor(jobs, "robustsat"), threading.Event()

    def close() -> None:
        stop.set()
        executor.shutdown(wait=False, cancel_futures=True)

    return _Pool(jobs, partial(_submit, executor, verifier, stop=stop), close)


def _processes(verifier: Verifier, jobs: int) -> _Pool:
    from joblib.externals.loky import ProcessPoolExecutor

    # Through a pipe, a large model would hold up each start until the worker before had read it.
    folder = TemporaryDirectory(prefix="robustsat-")
    (path := Path(folder.name, "verifier")).write_bytes(pickle.dumps(verifier))
    executor = ProcessPoolExecutor(jobs, initializer=_settle, initargs=(path,))
    # Submitting starts the workers, so it is done by a thread that Ctrl-C cannot reach.
    submitter = ThreadPoolExecutor(1, "robustsat", _block_ctrl_c)
    latest: deque[Future[Any]] = deque(maxlen=1)

    def submit(function: Callable[..., Any], arguments: tuple[Any, ...]) -> Future[Any]:
        send = partial(_submit, executor, None, function, arguments)
        submitter.submit(lambda: latest.append(send())).result()
        return latest[0]

    def close() -> None:
        submitter.shutdown()
        # loky prints a traceback if it is killed with a task that it has not yet queued.
        wait([future for future in latest if not future.running()], CHUNK_SECONDS)
        with folder:
            executor.shutdown(kill_workers=True)

    return _Pool(jobs, submit, close)


def _cluster(verifier: Verifier, client: Any) -> _Pool:
    # Unlike scattered data, a task's result is rebuilt if every worker that held it dies.
    remote = client.submit(pickle.loads, pickle.dumps(verifier), pure=False)
    executor = client.get_executor(pure=False)
    width = max(sum(client.nthreads().values()), 2)
    return _Pool(width, partial(_submit, executor, remote), partial(executor.shutdown, wait=False))


def _submit(
    executor: Executor, verifier: Any, function: Any, arguments: Any, **options: Any
) -> Future[Any]:
    return executor.submit(_timed, function, verifier, arguments, **options)


def _timed(
    function: Callable[..., Any], verifier: Any, arguments: Any, /, **options: Any
) -> tuple[Any, float]:
    started = time.perf_counter()
    result = function(verifier or _resident, *arguments, **options)
    return result, time.perf_counter() - started


def _block_ctrl_c() -> None:
    """Processes inherit this thread's mask, which shields them until they reach `_settle`."""
    from multiprocessing import resource_tracker

    if sys.platform != "win32":
        resource_tracker.ensure_running()  # starting it later would lift the mask
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])


def _settle(path: Path) -> None:
    """Start a worker process. Ctrl-C reaches it too, but its parent decides what follows."""
    global _resident
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    _resident = pickle.loads(path.read_bytes())


def _checked_jobs(n_jobs: Any) -> int:
    if n_jobs is None:
        return 1
    if isinstance(n_jobs, bool) or not isinstance(n_jobs, Integral) or n_jobs == 0:
        raise InputError(f"got n_jobs={n_jobs!r}; expected a count of workers, or -1 for all cores")
    if int(n_jobs) > 0:
        return int(n_jobs)
    from joblib import cpu_count

    return max(cpu_count() + 1 + int(n_jobs), 1)


def take(values: np.ndarray | None, rows: Ints) -> Any:
    """Some rows of an array that may be absent. A run of rows is not copied."""
    if values is None:
        return None
    is_run = len(rows) and rows[-1] - rows[0] == len(rows) - 1
    return values[rows[0] : rows[-1] + 1] if is_run else values[rows]
