"""A watcher in a process of its own, so that its models neither slow a server's replies nor crash it."""

import _thread
import multiprocessing
import signal
import threading
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess

from tonewatch.pipeline.publish.watching import Activity, Supervisor

RESTART_SECONDS = 30
_SECONDS_TO_END = 3


class Collector:
    """`watch` must be picklable, and end on SIGTERM. If it ends in any other way, it is started again."""

    def __init__(self, watch: Callable[[Supervisor], object]) -> None:
        self.activity: Activity | None = None  # until it is started
        self._watch = watch
        self._process: BaseProcess | None = None
        self._pipe: Connection | None = None
        self._stopped = threading.Event()
        self._lock = threading.Lock()

    @property
    def is_alive(self) -> bool:
        return self._pipe is not None

    def start(self) -> None:
        with self._lock:
            if self.activity is None:
                self.activity = Activity(is_working=True)
                threading.Thread(target=self._keep_alive, args=(self._spawn(),), daemon=True).start()

    def wake(self) -> None:
        """Begin a new round now."""
        with self._lock, suppress(OSError):
            if self._pipe:
                self._pipe.send(None)

    def stop(self) -> None:
        with self._lock:
            self._stopped.set()
        if self._process:
            self._process.terminate()
            self._process.join(_SECONDS_TO_END)
            self._process.kill()  # each batch is one transaction, so nothing is lost

    def _spawn(self) -> Connection:
        context = multiprocessing.get_context("spawn")  # a fork would copy the locks that other threads hold
        self._pipe, theirs = context.Pipe()
        self._process = context.Process(target=_supervised, args=(self._watch, theirs))
        with theirs:
            self._process.start()
        return self._pipe

    def _keep_alive(self, pipe: Connection) -> None:
        while True:
            with suppress(EOFError, OSError):
                while True:
                    self.activity = pipe.recv()
            with self._lock:
                pipe.close()
                self._pipe = None
            self.activity = Activity(error="The collector ended unexpectedly, and will be started again.")
            self._stopped.wait(RESTART_SECONDS)
            with self._lock:
                if self._stopped.is_set():
                    return
                pipe = self._spawn()


def _supervised(watch: Callable[[Supervisor], object], pipe: Connection) -> None:
    def tell(activity: Activity) -> None:
        with suppress(OSError):
            pipe.send(activity)

    def listen() -> None:
        with suppress(EOFError, OSError):
            while True:
                pipe.recv()
                supervisor.woken.set()
        _thread.interrupt_main(signal.SIGTERM)  # the server has gone, even if it was killed
        supervisor.woken.set()

    supervisor = Supervisor(tell)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    threading.Thread(target=listen, daemon=True).start()
    with suppress(KeyboardInterrupt):
        watch(supervisor)
