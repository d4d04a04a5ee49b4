"""Lambda's pollers. They overlap, reorder and repeat as SQS and DynamoDB Streams allow."""

from contextlib import suppress
from datetime import UTC, datetime, timedelta

from moto.sqs.models import sqs_backends

from infra.local.runtime import InvocationFailed
from infra.local.template import ACCOUNT, REGION

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def messages(url):
    """All that a queue holds, without the cost of a call."""
    return sqs_backends[ACCOUNT][REGION].queues[url.rpartition("/")[2]]._messages


class Pollers:
    def __init__(self, world):
        self._world = world
        self.disorder = 0.0
        """The chance that a batch is repeated, and the chance that it is late."""
        self.index_window = 2.0
        self._indexing = False
        self._indexed = []

    def poll(self):
        """Start a task for whatever can be received now. Gives the time when more can be."""
        now, coming = self._world.clock.now(), []
        for trigger in self._world.queues.values():
            for message in list(messages(trigger.url)):
                if _visible_at(message) <= now:
                    self._start(trigger, trigger.receive())
            coming += map(_visible_at, messages(trigger.url))
        return min(coming, default=None)

    def stream_grew(self):
        # One at a time: a stream gives each item's records to one invocation after another.
        if not self._indexing:
            self._indexing = True
            self._world.spawn(self._index, after=self.index_window, name="index")

    def _start(self, trigger, records):
        world, random = self._world, self._world.random
        random.shuffle(records)
        while records:
            size = random.randint(1, len(records))
            batch, records = records[:size], records[size:]
            delay = random.uniform(0, 20 if self._befalls("late message") else 0.05)
            world.spawn(trigger.deliver, batch, after=delay, name=trigger.function)
            if self._befalls("repeated message"):
                delay += random.choice([0, 0.05, 1, 30])
                world.spawn(self._repeat, trigger.function, batch, after=delay, name="repeat")

    def _repeat(self, function, records):
        with suppress(InvocationFailed):
            self._world.invoke(function, {"Records": records}, repeat=True)

    def _index(self):
        world, stream = self._world, self._world.streams["index"]
        while records := stream.receive():
            cut = world.random.randrange(1, len(records)) if self._may_swap(records) else 0
            for batch in filter(None, (records[cut:], records[:cut])):
                self._indexed.append(batch)
                stream.deliver(batch)
                while stream._retries:
                    stream.poll()
            if self._befalls("repeated stream batch"):
                self._repeat("index", world.random.choice(self._indexed))
            world.clock.sleep(self.index_window)
        self._indexing = False

    def _may_swap(self, records):
        """A probe shows how far the index has come, and AWS lets no record be overtaken by one."""
        probed = any("#" in record["dynamodb"]["Keys"]["did"]["S"] for record in records)
        return len(records) > 1 and not probed and self._befalls("reordered stream batch")

    def _befalls(self, what):
        if befalls := self._world.random.random() < self.disorder:
            self._world.injected[what] += 1
        return befalls


def _visible_at(message):
    return _EPOCH + timedelta(milliseconds=max(message.visible_at, message.delayed_until))
