"""Lets the system recover with no more faults, and says what is left that should have moved."""

from datetime import timedelta

from domain.configuration.flows import FlowState
from functions.wiring.bulk import bulk
from infra.aws import client
from tests.integration.proof.pollers import messages

_PATIENCE = timedelta(hours=3)
_LONGEST_GAP_SECONDS = 300


def recover(world):
    """Ticks come ever more rarely, since a real one every five seconds would only cost time."""
    give_up, gap = world.clock.now() + _PATIENCE, 0
    world.run_until_idle()
    while stuck := list(_restless(world)):
        assert world.clock.now() < give_up, f"Stuck: {stuck}"
        world.run(gap)
        world.tick_at(0, of=4)  # the turn that also watches jobs
        world.run_until_idle()
        gap = min(gap * 1.5 + 15, _LONGEST_GAP_SECONDS)


def scan(world, table):
    pages = client("dynamodb").get_paginator("scan").paginate(TableName=world.template.ref(table))
    return [item for page in pages for item in page["Items"]]


def records(world):
    """By did, all that are stored now."""
    items = [item for item in scan(world, "DeltaFilesTable") if "writes" in item]
    return {item["did"]["S"]: world.services.deltafiles.from_image(item) for item in items}


def _restless(world):
    yield from (f"a message for {name}" for name, q in world.queues.items() if messages(q.url))
    yield from (f"job {id}" for id in bulk(world.services).jobs.unfinished())
    files, configuration = records(world), world.services.configuration.current()
    for file in files.values():
        unsettled = any(did in files and not files[did].terminal for did in file.child_dids)
        if file.child_watch and (file.child_watch.due or not unsettled):
            yield f"{file.did} waits for its children"
        if file.owed_on_error():
            yield f"{file.did} is owed an on-error file"
        for flow in file.flows:
            if not _rests(file, flow, configuration.find(flow.type, flow.name)):
                action = flow.last_action
                yield f"{file.did} in {flow.name}: {flow.state}, {action and action.state}"


def _rests(file, flow, definition):
    """Finished, or waiting for something that an operator can see and has to give."""
    held = definition and definition.state is not FlowState.RUNNING
    match flow.state:
        case "PAUSED":
            return held and flow.paused_reason
        case "IN_FLIGHT":
            return held and flow.actions[-1].state == "COLD_QUEUED"
        case "PENDING_ANNOTATIONS":
            return set(definition.expected_annotations) - set(file.annotations)
        case "ERROR":
            return not flow.actions[-1].next_auto_resume
    return True
