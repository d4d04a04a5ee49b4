"""Messages that a release may have left in the queues."""

import json

import msgspec
import pytest

from domain.engine.work import Work
from domain.services.work import BulkWork

FORMAT_1 = [
    (Work, {"type": "RunAction", "did": "d", "flow": 1, "action": 2, "putOff": 3}),
    (Work, {"type": "Revisit", "did": "d"}),
    (BulkWork, {"type": "SelectFiles", "job": "j", "step": 1}),
    (BulkWork, {"type": "ApplyChunk", "job": "j", "chunk": 1}),
    (BulkWork, {"type": "RetentionPass", "rule": "r"}),
    (BulkWork, {"type": "RetentionDelete", "rule": "r", "dids": ["d"]}),
    (BulkWork, {"type": "RetentionCollect", "objects": [["d", "u"]]}),
    (BulkWork, {"type": "RetentionOrphans"}),
    (BulkWork, {"type": "RetentionSchedule", "policies": ["p"], "cursor": "c"}),
]


@pytest.mark.parametrize(("queue", "body"), FORMAT_1)
def test_a_queued_message_is_read_whole(queue, body):
    assert (
        json.loads(msgspec.json.encode(msgspec.json.decode(json.dumps(body), type=queue))) == body
    )
