"""DeltaFiles made directly, in any state, so that search is tested without running flows."""

from datetime import UTC, datetime, timedelta
from uuid import UUID, uuid4

from domain.model.action import Action, ActionState, ActionType
from domain.model.content import Content, Segment
from domain.model.deltafile import ChildWatch, DeltaFile
from domain.model.flow import DeltaFileFlow, DeltaFileFlowState, FlowType
from domain.model.results import LogMessage, LogSeverity
from functions.wiring.core import wiring
from infra.aws import client

START = datetime(2026, 3, 1, tzinfo=UTC)

SOURCES = ["orders", "or#ders", "logs"]
FLOWS = [(FlowType.TRANSFORM, "clean"), (FlowType.TRANSFORM, "both"), (FlowType.DATA_SINK, "both")]
TOPICS = ["raw", "done", "100%"]
ACTIONS = ["un-zip", "send"]
KEYS = ["tier", "a#b", "Tier"]
PARENTS = [str(UUID(int=number)) for number in (1, 2)]
# Too varied to compress, so that rows must leave things out.
NOISE = "".join(chr(0x4E00 + number * 7919 % 20_000) for number in range(450))
NAMES = [None, "", "a.txt", "A.TXT", "b_[1]%.csv", "é*", f"{NOISE}.txt"]
VALUES = ["", "gold", "golden", "!x", "a*b", NOISE[:120]]
CAUSES = ["Timeout", "timeout: 50%", "", f"{'x' * 500} first", f"{'x' * 500} second", NOISE]

_LAST_ACTION = {
    "IN_FLIGHT": "QUEUED",
    "PENDING_ANNOTATIONS": "COMPLETE",
    **{state: state for state in ("PAUSED", "COMPLETE", "ERROR", "FILTERED", "CANCELLED")},
}


def at(seconds):
    return START + timedelta(seconds=seconds)


def flow(name, state="COMPLETE", *, type=FlowType.TRANSFORM, cause=None, time=START, **more):
    action = Action(
        name=more.pop("action", "send"),
        type=ActionType.EGRESS if type is FlowType.DATA_SINK else ActionType.TRANSFORM,
        state=ActionState(more.pop("action_state", _LAST_ACTION[state])),
        created=time,
        modified=time,
        queued=time,
        metadata=more.pop("metadata", {}),
        error_cause=cause if state == "ERROR" else None,
        filtered_cause=cause if state == "FILTERED" else None,
    )
    return DeltaFileFlow(
        name=name,
        type=type,
        state=DeltaFileFlowState(state),
        created=time,
        modified=time,
        actions=[action],
        ancestor_ids=[0],
        **more,
    )


def deltafile(*flows, source="orders", time=START, size=5, metadata=None, topic="raw", **more):
    did = more.pop("did", None) or str(uuid4())
    first = flow(source, type=FlowType.REST_DATA_SOURCE, time=time, action="IngressAction")
    first.ancestor_ids, first.publish_topics = [], [topic]
    first.actions[0].metadata = metadata or {}
    segment = Segment(uuid=did, did=more.pop("owner", did), size=size)
    first.actions[0].content = [Content(media_type="text/plain", segments=[segment])]
    for number, each in enumerate(flows, 1):
        each.number = number
    defaults = {"modified": max(each.modified for each in (first, *flows)), "ingress_bytes": size}
    return DeltaFile(
        did=did, data_source=source, created=time, flows=[first, *flows], **defaults | more
    )


def random_file(random, did=None, created=None):
    def rarely(value, otherwise=None):
        return value if random.random() < 0.25 else otherwise

    created = created or at(random.randrange(10))
    cancelled = random.random() < 0.1
    states = ["CANCELLED"] if cancelled else [*_LAST_ACTION.keys() - {"CANCELLED"}, "ERROR"]
    flows = []
    for type, name in random.choices(FLOWS, k=random.randrange(4)):
        state = random.choice(sorted(states))
        cold = {"action_state": "COLD_QUEUED"} if state == "IN_FLIGHT" and rarely(True) else {}
        flows.append(
            flow(
                name,
                state,
                type=type,
                cause=random.choice(CAUSES),
                time=created + timedelta(seconds=random.randrange(5)),
                action=random.choice(ACTIONS),
                publish_topics=random.sample(TOPICS, random.randrange(2)),
                test_mode_reason=rarely("orders"),
                error_acknowledged=random.choice([None, START]) if state == "ERROR" else None,
                expected_annotations=["awaited"] if state == "PENDING_ANNOTATIONS" else [],
                **cold,
            )
        )
    severities = filter(None, [rarely(LogSeverity.WARNING), rarely(LogSeverity.USER)])
    file = deltafile(
        *flows,
        did=did or str(UUID(int=random.getrandbits(128))),
        source=random.choice(SOURCES),
        time=created,
        size=random.randrange(5),
        name=random.choice(NAMES),
        ingress_bytes=random.randrange(5),
        requeue_count=random.randrange(3),
        parent_dids=random.sample(PARENTS, random.randrange(3)),
        annotations={k: random.choice(VALUES) for k in random.sample(KEYS, random.randrange(3))},
        messages=[
            LogMessage(severity=s, created=START, source="a", message="m") for s in severities
        ],
        cancelled=cancelled,
        pinned=rarely(True, False),
        replayed=rarely(START),
        content_deleted=rarely(START),
        child_watch=rarely(ChildWatch()),
        **rarely({"owner": PARENTS[0]}, {}),
    )
    file.modified += timedelta(seconds=random.randrange(2))
    return file


def store(stack, *files, index=True):
    for file in files:
        wiring().deltafiles.save(file)
    if index:
        stack.index()
    return [file.did for file in files]


def index_items():
    pages = (
        client("dynamodb").get_paginator("scan").paginate(TableName=wiring().settings.index_table)
    )
    return [item for page in pages for item in page["Items"]]


def search(stack, **arguments):
    """The whole reply to `deltaFiles`."""
    query = """query($offset: Int, $limit: Int, $filter: DeltaFilesFilter,
                     $orderBy: DeltaFileOrder, $after: String, $counted: Boolean! = true) {
      deltaFiles(offset: $offset, limit: $limit, filter: $filter,
                 orderBy: $orderBy, after: $after) {
        offset count totalCount @include(if: $counted) nextCursor deltaFiles { did }
      }
    }"""
    return stack.graphql_reply(query, **arguments)


def dids_in(reply):
    return [file["did"] for file in reply["data"]["deltaFiles"]["deltaFiles"]]


def found(stack, **filter):
    reply = search(stack, filter=filter)
    assert "errors" not in reply, reply["errors"]
    return dids_in(reply)
