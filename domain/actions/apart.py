"""Runs a search in another process, where the system holds it to limits of time and memory.

An XPath runs in C, where nothing can interrupt it, and any path can gather more nodes than memory
holds. A process is kept for the next search, because starting one costs far more than most do.
"""

import atexit
import os
import pickle
import resource
import signal
import subprocess
import sys
import time
import traceback
from collections.abc import Callable, Iterable, Iterator, Sized
from contextlib import suppress
from typing import IO, Any, TypeVar, cast

from domain import budget
from domain.errors import DeltaFilesError, TooLarge

T = TypeVar("T")

MEMORY_BYTES = 512 * 1024 * 1024
LARGE = 1024 * 1024
"""A regular expression on a longer text can fill memory before its time is up, so it runs here."""
_KEPT = 4 * LARGE
"""After a larger input the process ends, since it would not give all of its memory back."""

_idle: list["subprocess.Popen[bytes]"] = []


def run(search: Callable[..., Iterable[T]], document: Sized, *arguments: Any) -> Iterator[T]:
    """What `search(document, *arguments)` yields or raises, all of which must pickle."""
    seconds = budget.allow(budget.SAVED_SECONDS)
    process = _take()
    requests, replies = cast(IO[bytes], process.stdin), cast(IO[bytes], process.stdout)
    reusable = False
    try:
        pickle.dump((seconds, MEMORY_BYTES, search, (document, *arguments)), requests)
        requests.flush()
        while (reply := pickle.load(replies))[0] == "found":
            yield reply[1]
        _, spent, failure = reply
        reusable = len(document) <= _KEPT and not isinstance(failure, TooLarge)
    except (EOFError, pickle.UnpicklingError, BrokenPipeError):
        if process.wait(timeout=5) == -signal.SIGPROF:
            raise budget.exceeded() from None
        raise RuntimeError(f"The search's process ended with {process.returncode}") from None
    finally:
        _idle.append(process) if reusable else _end(process)
    if failure:
        raise failure
    budget.earn(-spent)


def _take() -> "subprocess.Popen[bytes]":
    with suppress(IndexError):
        while (process := _idle.pop()).poll() is not None:
            _end(process)
        return process
    return subprocess.Popen(
        [sys.executable, "-P", "-m", __name__],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
    )


def _end(process: "subprocess.Popen[bytes]") -> None:
    with suppress(BrokenPipeError), process:
        process.kill()


@atexit.register
def _end_all() -> None:
    while _idle:
        _end(_idle.pop())


def _serve(requests: IO[bytes], replies: IO[bytes]) -> None:
    while True:
        seconds, memory, search, arguments = pickle.load(requests)
        with suppress(ValueError):  # macOS has no such limit
            _, hard = resource.getrlimit(resource.RLIMIT_AS)
            resource.setrlimit(resource.RLIMIT_AS, (memory, hard))
        started = time.process_time()
        signal.setitimer(signal.ITIMER_PROF, seconds)  # its signal ends the process
        failure = _reply(search, arguments, replies)
        signal.setitimer(signal.ITIMER_PROF, 0)
        pickle.dump(("done", time.process_time() - started, failure), replies)
        replies.flush()


def _reply(search: Callable[..., Any], arguments: Any, replies: IO[bytes]) -> Exception | None:
    try:
        for found in search(*arguments):
            replies.write(pickle.dumps(("found", found)))
    except MemoryError:
        pass  # what filled the memory is freed only once this block ends
    except DeltaFilesError as error:
        return error
    except Exception:
        return RuntimeError(traceback.format_exc())
    else:
        return None
    return TooLarge("The search needs more memory than its limit; narrow it, or split the content")


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    with suppress(EOFError, BrokenPipeError), open(1, "wb", closefd=False) as buffered:
        _serve(sys.stdin.buffer, buffered)
