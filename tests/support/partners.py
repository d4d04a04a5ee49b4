"""Runs the actions that talk to partners, with what they keep held in memory."""

from functools import partial
from itertools import count
from types import SimpleNamespace

from domain.actions import ingress
from domain.errors import Conflict
from domain.model.content import Content
from infra import ssh
from tests.support.actions import DID, Bench, MemoryContent, invocation, type_name


class MemoryIntake:
    def __init__(self, store):
        self.store, self.memo, self.run_id = store, None, "run"
        self.room = self.left = 1000
        self.items, self.contents, self.versions = {}, {}, {}
        self.after = lambda step: None
        """Called once each change is stored."""

    @property
    def files(self):
        """The name and bytes of each that was taken, in order."""
        return [(each.name, b"".join(self.store.read(each))) for each in self.contents.values()]

    def has_room(self):
        self.left -= 1
        return self.left >= 0

    def take(self, item, read):
        if item.identity in self.items:
            return False
        segments = self.store.write(DID, read())
        self.items[item.identity] = item
        self.contents[item.identity] = Content(name=item.name, media_type="", segments=segments)
        self.after("take")
        return True

    def taken(self, identity):
        return self.contents.get(identity)

    def keep_memo(self, memo):
        self.memo = memo
        self.after("keep_memo")

    def remembered(self):
        return self.versions

    def remember(self, key, version):
        self.versions[key] = version
        self.after("remember")

    def forget(self, keys):
        for key in keys:
            del self.versions[key]


class MemoryCheckpoints(dict):
    def get(self, key, kind):
        return super().get(key)

    def put(self, key, value, *, seen, expires):
        if super().get(key) != seen:
            raise Conflict
        self[key] = value


class PartnerBench(Bench):
    def __init__(self, guarded=False, **tools):
        self.secrets = {}
        super().__init__(
            MemoryContent(chunk=50_000),
            secrets=SimpleNamespace(get=self.secrets.get),
            sftp=partial(ssh.connected, guarded=guarded),
            checkpoints=MemoryCheckpoints(),
            **tools,
        )
        self.intake, self._runs = MemoryIntake(self.store), count()

    def collect(self, action, **parameters):
        """One run. After a run that raised, it is the same run again."""
        self.intake.left = self.intake.room
        given = invocation(parameters, [], type_name(action))
        collected = ingress.collect(given, self.tools, self.intake)
        self.intake.run_id = f"run {next(self._runs)}"
        return collected
