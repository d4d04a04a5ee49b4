"""Every DeltaFile query, on files that real flows have made."""

import json

from functions.api.scalars import format_time
from tests.support.flows import action, sink, source, transform

QUERIES = """query($did: UUID!, $awaiting: UUID!, $since: DateTime) {
  deltaFiles(offset: 1, limit: 20, filter: {stage: ERROR, dataSources: ["in"]},
             orderBy: {field: "modified", direction: DESC}) {
    offset count totalCount
    deltaFiles { did name dataSource stage created modified ingressBytes annotations } }
  deltaFile(did: $did) { flows { name type state actions { name state errorCause } } }
  rawDeltaFile(did: $did, pretty: true)
  replaySourceMetadata(did: $did) { key value }
  pendingAnnotations(did: $awaiting)
  lastCreated(last: 2) { did } lastModified(last: 1) { did } lastErrored(last: 5) { did }
  lastWithName(name: "a.txt") { did }
  totalCount countUnacknowledgedErrors annotationKeys
  deltaFileStats { totalCount inFlightCount inFlightBytes warmQueuedCount coldQueuedCount
                   pausedCount oldestInFlightCreated oldestInFlightDid }
  errorSummaryByFlow(filter: {modifiedAfter: $since}, sortField: COUNT, direction: DESC) {
    totalCount countPerFlow { flow type count } }
  errorSummaryByMessage { countPerMessage { message count } }
  filteredSummaryByFlow { countPerFlow { flow type count } }
  filteredSummaryByMessage { countPerMessage { count } }
}"""


def test_every_query_answers_for_files_in_every_state(stack, outage, listener):
    for name in ("junk", "audited"):
        source(stack, name, name)
    transform(stack, "drop", "junk", "ok", action("filter.Filter"))
    sink(stack, "audit", "audited", listener.url)
    outage.mutate(
        'setDataSinkExpectedAnnotations(flowName: "audit", expectedAnnotations: ["readBy"])', ""
    )
    began = format_time(stack.clock.now())
    [old] = outage.send("Timed out")
    failed = format_time(stack.clock.now())
    [new] = outage.send("Refused")
    stack.ingest("junk", name="junk")
    awaiting = stack.ingest("audited", name="audited")
    [paused] = outage.waiting(1)
    queued_at = format_time(stack.clock.now())
    queued = stack.ingest("junk", "12345", name="last")
    stack.clock.advance(1)
    stack.request("POST", f"/api/v2/deltafile/annotate/{paused}?seen=yes")
    stack.index()

    answer = stack.graphql(QUERIES, did=old, awaiting=awaiting, since=failed)

    def dids(*listed):
        return [{"did": did} for did in listed]

    assert json.loads(answer.pop("rawDeltaFile"))["did"] == old
    assert answer.pop("deltaFile")["flows"][1] == {
        "name": "check",
        "type": "TRANSFORM",
        "state": "ERROR",
        "actions": [{"name": "Error", "state": "ERROR", "errorCause": "Timed out"}],
    }
    assert answer.pop("lastCreated")[0] == {"did": queued}
    file = {"did": old, "name": "a.txt", "dataSource": "in", "stage": "ERROR", "ingressBytes": 1}
    file |= {"created": began, "modified": failed, "annotations": {}}
    assert answer == {
        "deltaFiles": {"offset": 1, "count": 1, "totalCount": 2, "deltaFiles": [file]},
        "replaySourceMetadata": [{"key": "fail", "value": "Timed out"}],
        "pendingAnnotations": ["readBy"],
        "lastModified": dids(paused),
        "lastErrored": dids(new, old),
        "lastWithName": {"did": paused},
        "totalCount": 6,
        "countUnacknowledgedErrors": 2,
        "annotationKeys": ["seen"],
        "deltaFileStats": {
            "totalCount": 6,
            "inFlightCount": 2,
            "inFlightBytes": 6,
            "warmQueuedCount": 1,
            "coldQueuedCount": 0,
            "pausedCount": 1,
            "oldestInFlightCreated": queued_at,
            "oldestInFlightDid": queued,
        },
        "errorSummaryByFlow": {
            "totalCount": 1,
            "countPerFlow": [{"flow": "check", "type": "TRANSFORM", "count": 1}],
        },
        "errorSummaryByMessage": {
            "countPerMessage": [{"message": each, "count": 1} for each in ("Refused", "Timed out")]
        },
        "filteredSummaryByFlow": {
            "countPerFlow": [{"flow": "drop", "type": "TRANSFORM", "count": 1}]
        },
        "filteredSummaryByMessage": {"countPerMessage": [{"count": 1}]},
    }
