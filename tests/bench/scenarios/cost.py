"""Dollars for an idle month and for a million files: what was metered, at list prices."""

from collections import Counter, defaultdict
from statistics import mean, median
from unittest.mock import patch

from domain.configuration.configuration import Configuration
from domain.search.ports import TAIL_KEPT
from domain.search.remains import remains
from domain.services.retention.passes import FILES_IN_A_STEP
from functions.wiring.core import wiring
from tests.bench import billing, prices
from tests.bench.meter import metered
from tests.bench.scenarios import history, idle, passthrough, warm
from tests.support.listener import Listener
from tests.support.stack import Stack

NEEDS_LINUX = True

_IDLE_BUDGET = 6.5
_BUDGETS = {1: 28, 100: 21}
"""Dollars for a million files, by files a second."""
_STANDARD_TRANSITIONS = 4  # into each of three steps, and out of the last
_TAIL_READS = 3  # by the merge, and by the bulk and history functions for retention
_DAY = 24 * 3600


def run(report):
    timed = warm.measured()  # before this stack opens, since there is one sandbox
    sizes = history.sizes(report)
    upkeep = {1: history.measured(sizes[0]), 100: history.measured(sizes[-1])}
    with Listener() as listener, Stack() as stack:
        passthrough.set_up(stack, listener)
        passthrough.pass_one(stack)
        stack.merge()
        passthrough.age_off(stack)
        stack.merge()
        stack.clock.advance(60)
        stack.merge()
        stack.tick()
        idle_month = _idle_month(report, stack, timed, upkeep[1])
        with patch.object(wiring(), "count", wraps=wiring().count) as count:
            million = _million_files(report, stack, timed, 1, upkeep[1])
        _million_files(report, stack, timed, 100, upkeep[100])
    metrics = len({call.args[0] for call in count.call_args_list}) * prices.METRIC_MONTH
    ours, node = million.total(), prices.NODE_HOUR * prices.MONTH_SECONDS / 3600
    needed_anyway = ("gateway", "S3 requests", "Lambda: api", "Lambda: action")
    transitions = _STANDARD_TRANSITIONS * prices.STANDARD_TRANSITION * prices.MILLION
    even = (node - idle_month - metrics) / ours

    report.heading("Beside other ways to do it, in dollars (calculated)")
    report.line("deltafiles, in a month with traffic", month=idle_month + metrics, million=ours)
    report.line(
        "a Standard workflow, with no record or search",
        month=0,
        million=transitions + sum(million[item] for item in needed_anyway),
    )
    report.line("one node of 4 cores and 16 GB, with no disk", month=node, million=0)
    report.line(
        "the node is cheaper above",
        million_a_month=even,
        files_a_second=even * prices.MILLION / prices.MONTH_SECONDS,
    )


def _idle_month(report, stack, timed, upkeep):
    used = defaultdict(Counter)
    for usage in idle.rotation(stack):
        for function, measures in usage.by_function.items():
            used[function] += measures
    ticks = timed["tick"]
    # Nearly all of an idle function's CPU time is botocore's, so it goes by the call.
    cpu_a_call = median(each.cpu_ms for each in ticks) * idle.TURNS / used["tick"]["calls"]
    for measures in used.values():
        measures["cpu ms"] = cpu_a_call * measures["calls"]
    used["history"].update(upkeep.retention[0])  # the engine's own CPU time and requests
    used["tick"]["log bytes"] = mean(each.log_bytes for each in ticks) * idle.TURNS

    bill = _bill(stack, used, times=prices.MONTH_SECONDS / (idle.TURNS * idle.TICK_SECONDS))
    a_run = prices.EXPRESS_RUN + prices.EXPRESS_RUN_GB_SECONDS * prices.EXPRESS_GB_SECOND
    bill["Express loop"] = prices.MONTH_SECONDS / 60 * a_run
    polls = len(stack.queues) * prices.IDLE_POLLS_A_SECOND * prices.MONTH_SECONDS
    bill["SQS idle polls"] = polls * prices.SQS_POLL
    bill["alarms"] = len(stack.template.resources("AWS::CloudWatch::Alarm")) * prices.ALARM_MONTH
    _print(report, "An idle month", bill, _IDLE_BUDGET)
    return bill.total()


def _million_files(report, stack, timed, rate, upkeep):
    files = warm.FILES if rate == 1 else passthrough.FULL_BATCH_FILES
    before = _stored_bytes(stack)
    with metered(stack) as usage:
        if rate == 1:
            with passthrough.one_change_to_a_batch(stack):
                for _ in range(files):
                    passthrough.pass_one(stack)
                kept = _stored_bytes(stack) - before
                passthrough.age_off(stack)
        else:
            passthrough.pass_a_full_batch(stack)
            kept = _stored_bytes(stack) - before
            passthrough.age_off(stack)
    kept["IndexTable"] = (_stored_bytes(stack) - before)["IndexTable"]
    used = usage.by_function
    used["api"]["gateway requests"] = files
    used["action"]["sink requests"] = files
    for function in ("api", "action"):
        used[function]["cpu ms"] = median(each.cpu_ms for each in timed[function]) * files
        used[function]["log bytes"] = mean(each.log_bytes for each in timed[function]) * files
    batch_ms = median(each.cpu_ms for each in timed["index" if rate == 1 else "full batch"])
    used["index"]["cpu ms"] = batch_ms * used["index"]["invocations"]
    used["bulk"]["cpu ms"] = sum(each.cpu_ms for each in timed["deletion"]) * files / warm.FILES
    # Merges are measured on a table of the size that this rate fills, and not on these few files.
    merges = files / (rate * history.SECONDS_BETWEEN_MERGES[rate])
    used["history"] = Counter({measure: n * merges for measure, n in upkeep.merge[rate].items()})
    searches = files / min(rate * 300, FILES_IN_A_STEP)  # a pass comes each five minutes
    used["history"].update({name: n * searches for name, n in upkeep.retention[rate].items()})
    used["history"]["read units"] = used["index"]["write units"] * _TAIL_READS / 4

    times = prices.MILLION / files
    bill = _bill(stack, used, times)
    days = {"DeltaFilesTable": wiring().settings.age_off_days, "IndexTable": TAIL_KEPT.days}
    tables = sum(kept[table] * days[table] for table in days) * times
    objects = len(passthrough.BODY) * days["DeltaFilesTable"]
    objects += upkeep.bytes_a_row * (
        days["DeltaFilesTable"] + remains(Configuration()).row_kept.days
    )
    replaced = used["history"]["bytes written"] * times  # kept until the daily vacuum
    bill["storage"] = (
        tables * (prices.TABLE_GB_MONTH + prices.RECOVERY_GB_MONTH)
        + (objects * prices.MILLION + replaced) * prices.S3_GB_MONTH
    ) * (_DAY / prices.MONTH_SECONDS / prices.GB)
    _print(report, f"A million passthroughs at {rate} a second", bill, _BUDGETS[rate])
    report.heading("One of those, from ingress to deletion (billed time is calculated)")
    for function, measures in used.items():
        billed = _billed_ms(measures, stack.handlers[function].properties["MemorySize"])
        report.line(
            function,
            billed_ms=round(billed / files, 1),
            write_units=measures["write units"] / files,
            read_units=measures["read units"] / files,
        )
    return bill


def _bill(stack, used, times):
    bill = Counter()
    for function, measures in used.items():
        megabytes = stack.handlers[function].properties["MemorySize"]
        gb_seconds = _billed_ms(measures, megabytes) / 1000 * megabytes / 1024
        # Lambda receives and deletes each batch on the function's behalf.
        batches = measures["invocations"] if function in stack.queues else 0
        for item, dollars in {
            f"Lambda: {function}": gb_seconds * prices.LAMBDA_GB_SECOND
            + measures["invocations"] * prices.LAMBDA_REQUEST,
            "gateway": measures["gateway requests"] * prices.GATEWAY_REQUEST,
            "DynamoDB writes": measures["write units"] * prices.WRITE_UNIT,
            "DynamoDB reads": measures["read units"] * prices.READ_UNIT,
            "S3 requests": measures["s3 writes"] * prices.S3_WRITE
            + measures["s3 reads"] * prices.S3_READ,
            "SQS requests": (measures["sqs requests"] + 2 * batches) * prices.SQS_REQUEST,
            "logs": measures["log bytes"] / prices.GB * prices.LOG_GB,
        }.items():
            bill[item] += dollars * times
    return bill


def _billed_ms(measures, megabytes):
    slow = measures["s3 reads"] + measures["s3 writes"]
    return (
        measures["cpu ms"] * max(1, prices.MB_FOR_A_CORE / megabytes)
        + (measures["round trips"] - slow) * prices.ROUND_TRIP_MS
        + (slow + measures["sink requests"]) * prices.S3_OR_SINK_MS
        + measures["invocations"] / 2  # each is rounded up to a millisecond
    )


def _stored_bytes(stack):
    def size(name):
        items = billing.backend().get_table(stack.template.ref(name)).all_items()
        sizes = (billing.item_size(item.to_json()["Attributes"]) for item in items)
        return sum(each + prices.ITEM_OVERHEAD_BYTES for each in sizes)

    return Counter({name: size(name) for name in ("DeltaFilesTable", "IndexTable")})


def _print(report, work, bill, budget=None):
    report.heading(f"{work}, in dollars (calculated)")
    for item, dollars in bill.most_common():
        if round(dollars, 2):
            report.line(item, dollars=dollars)
    report.line(work, dollars=(bill.total(), budget))
