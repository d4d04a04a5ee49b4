"""A fake clock on which tasks overlap. Only one runs at a time, so a run can be repeated."""

from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from threading import Semaphore

from tests.support.clock import FakeClock

_threads = ThreadPoolExecutor(256, thread_name_prefix="task")


class Task:
    def __init__(self, name, wake):
        self.name = name
        self.wake = wake
        self.turn = Semaphore(0)
        self.failure = None
        self.invocation = None
        """The handler's run that it is in."""


class Scheduler(FakeClock):
    """A task that sleeps lets the others run, in the order in which they wake."""

    def __init__(self):
        super().__init__()
        self.tasks = []
        self.current = None
        self._given_back = Semaphore(0)

    def spawn(self, name, work, after=0):
        task = Task(name, self._now + timedelta(seconds=after))
        self.tasks.append(task)
        _threads.submit(self._run, task, work)

    def sleep(self, seconds):
        task = self.current
        if task is None:
            self.advance(seconds)
            return
        task.wake = self._now + timedelta(seconds=seconds)
        self._given_back.release()
        task.turn.acquire()

    def first(self):
        return min(self.tasks, key=lambda task: task.wake, default=None)

    def move_to(self, time):
        self._now = max(self._now, time)

    def resume(self, task):
        """Run the task until it sleeps or ends, and raise what it raises."""
        self.move_to(task.wake)
        self.current = task
        task.turn.release()
        self._given_back.acquire()
        self.current = None
        if task.failure:
            raise task.failure

    def _run(self, task, work):
        task.turn.acquire()
        try:
            work()
        except BaseException as failure:
            task.failure = failure
        self.tasks.remove(task)
        self._given_back.release()
