"""Fills a new generation of the index beside the live one, switches to it, and drops the old.

The configuration holds the request, so a tick knows without a call whether there is work.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial

from domain.configuration.configuration import Configuration, Generation
from domain.engine.ports import ConfigurationStore
from domain.errors import Conflict, Refused
from domain.ports import Clock
from domain.search.layout import MOST_SHARDS, Layout, Rebuild, RebuildState
from domain.search.ports import IndexControl
from domain.search.reading import Reading
from domain.search.stats import total_count

# By then, every function that read the layout before the switch has ended.
_OLD_GENERATION_KEPT = timedelta(minutes=5)
# A probe is lost if the stream gives up on its batch.
_MARK_AGAIN_AFTER = timedelta(minutes=10)
# As long as a tick can run.
_LEASE = timedelta(seconds=60)


@dataclass(frozen=True)
class Rebuilder:
    reading: Reading
    control: IndexControl
    configuration: ConfigurationStore
    clock: Clock

    def request(self, shards: int) -> None:
        if not 1 <= shards <= MOST_SHARDS:
            raise Refused(f"The index takes 1 to {MOST_SHARDS} shards, not {shards}")

        def ask(configuration: Configuration) -> None:
            live, asked = self.reading.index.layout().live, configuration.index_rebuild
            if asked and asked.number > live.number:
                raise Refused("The index is being rebuilt already. `searchIndex` shows how far")
            configuration.index_rebuild = Generation(number=live.number + 1, shards=shards)

        self.configuration.change(ask)

    def status(self) -> Layout:
        """With a rebuild that is asked for, and that no tick has begun yet."""
        layout, asked = self.reading.index.layout(), self.configuration.current().index_rebuild
        if asked and asked.number > layout.live.number and not layout.filling:
            layout.rebuild = Rebuild(generation=asked)
        return layout

    def advance(self, asked: Generation) -> None:
        """Take one step, if it is time and no other tick is taking it."""
        layout, now = self.reading.index.layout(), self.clock.now()
        rebuild = layout.rebuild
        with suppress(Conflict):
            if not rebuild or rebuild.generation.number < asked.number:
                # Stored before any record is touched, so the index function fills it from then on.
                expected = total_count(self.reading)
                layout.rebuild = Rebuild(generation=asked, started=now, files_expected=expected)
                self.control.save(layout)
            elif rebuild.state is RebuildState.COMPLETE:
                self.configuration.change(lambda each: _withdraw(each, rebuild.generation))
            elif step := self._next_step(layout, rebuild, now):
                rebuild.leased = now + _LEASE
                self.control.save(layout)
                step(rebuild)
                rebuild.leased = None
                self.control.save(layout)

    def _next_step(
        self, layout: Layout, rebuild: Rebuild, now: datetime
    ) -> Callable[[Rebuild], None] | None:
        if rebuild.leased and now < rebuild.leased:
            return None
        if rebuild.switched:
            return self._clean if now >= rebuild.switched + _OLD_GENERATION_KEPT else None
        # Waiting for each page keeps the rebuild from delaying the index of new changes.
        if rebuild.mark and rebuild.marked and not self.control.has_reached(rebuild.mark):
            return self._mark if now >= rebuild.marked + _MARK_AGAIN_AFTER else None
        return partial(self._switch, layout) if rebuild.cursor is None else self._fill

    def _fill(self, rebuild: Rebuild) -> None:
        count, rebuild.cursor = self.control.touch_records(rebuild.generation, rebuild.cursor or "")
        rebuild.files_visited += count
        self._mark(rebuild)

    def _mark(self, rebuild: Rebuild) -> None:
        rebuild.mark, rebuild.marked = self.control.mark(), self.clock.now()

    def _switch(self, layout: Layout, rebuild: Rebuild) -> None:
        layout.live = rebuild.generation
        rebuild.state, rebuild.switched = RebuildState.CLEANING, self.clock.now()

    def _clean(self, rebuild: Rebuild) -> None:
        rebuild.cursor = self.control.remove_before(rebuild.generation, rebuild.cursor or "")
        if rebuild.cursor is None:
            rebuild.state = RebuildState.COMPLETE


def _withdraw(configuration: Configuration, done: Generation) -> None:
    if configuration.index_rebuild == done:
        configuration.index_rebuild = None
