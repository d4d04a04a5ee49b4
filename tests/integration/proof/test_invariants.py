"""A sample of what `make soak` runs in full, and proof that its checks can fail."""

import os
import subprocess
import sys
from random import Random

import pytest

from domain.engine import worker
from domain.engine.work import RunAction, queued_work
from domain.services.tick.sweep import Sweep
from tests.integration.proof import sweep
from tests.integration.proof.checks import check
from tests.integration.proof.faults import Fault
from tests.integration.proof.growth import check_growth
from tests.integration.proof.recovery import recover
from tests.integration.proof.simulation import opened, simulate
from tests.integration.proof.world import World
from tests.support.rights import ungranted

_KILLS_SAMPLED = 4


@pytest.mark.parametrize("scenario", sweep.SCENARIOS)
def test_the_system_recovers_from_a_death_at_any_call(scenario):
    for point in Random(scenario).sample(sweep.kill_points(scenario), _KILLS_SAMPLED):
        print("kill point:", *point)
        sweep.run(*point)


@pytest.mark.parametrize("seed", range(2, 8))
def test_nothing_is_lost_or_doubled_among_faults_and_operators(seed):
    world = simulate(seed)

    assert not ungranted(world.template, world.calls)


def test_a_seed_repeats_its_run_in_another_process_and_through_botocore():
    program = """if True:
        from tests.integration.proof.simulation import simulate
        print(simulate(2, shortcut=False).fingerprint())
    """
    other = subprocess.run(
        [sys.executable, "-c", program],
        env=os.environ | {"PYTHONHASHSEED": "7"},
        capture_output=True,
        text=True,
        check=True,
    )

    assert other.stdout.strip() == simulate(2).fingerprint()


def two_operators_write_at_once():
    with opened() as (world, users):
        users.set_state("in", "PAUSED")
        users.send("plain")
        for deed in (users.note, users.annotate, users.pin):
            world.spawn(deed, *users.accepted.values())
        recover(world)
        check(world, users)


def every_message_comes_twice():
    with opened() as (world, users):
        world.pollers.disorder = 1
        for _ in range(3):
            users.send("fan")
        recover(world)
        check(world, users)


def ingress_dies_before_it_sends():
    with opened() as (world, users):
        world.choose_fault = lambda call: (
            Fault.DIES_BEFORE if (call.function, call.service) == ("api", "sqs") else None
        )
        world.spawn(users.send, "plain")
        recover(world)
        check(world, users)


def a_fan_out_cannot_write_for_a_minute():
    with opened() as (world, users):
        users.send("wide")
        world.choose_fault = lambda call: (
            Fault.THROTTLED
            if world.deliveries and (call.function, call.operation) == ("action", "PutItem")
            else None
        )
        for _ in range(12):
            world.run(5)
            check_growth(world)


def without_the_version_condition(monkeypatch):
    watch = World.watch

    def unconditional(world, call, proceed):
        if call.operation == "PutItem" and "did" in call.params["Item"]:
            call.params = {key: call.params[key] for key in ("TableName", "Item")}
        return watch(world, call, proceed)

    monkeypatch.setattr(World, "watch", unconditional)


def without_the_repeat_check(monkeypatch):
    monkeypatch.setattr(RunAction, "flow_in", lambda work, file: file.flows[work.flow])


def without_the_overdue_sweep(monkeypatch):
    monkeypatch.setattr(Sweep, "revisit_due", lambda *_: None)


def with_redeliveries_that_send_every_branch(monkeypatch):
    handle = worker.handle

    def send_all(services, work, *, redelivered, until):
        if redelivered:
            branches = queued_work(services.deltafiles.get(work.did))
            services.queue.send([each for each in branches if each.work != work])
        handle(services, work, redelivered=False, until=until)

    monkeypatch.setattr(worker, "handle", send_all)


@pytest.mark.parametrize(
    ("story", "remove", "complaint"),
    [
        (two_operators_write_at_once, without_the_version_condition, "Lost write"),
        (every_message_comes_twice, without_the_repeat_check, "second result|Repeated delivery"),
        (ingress_dies_before_it_sends, without_the_overdue_sweep, "Stuck"),
        (
            a_fan_out_cannot_write_for_a_minute,
            with_redeliveries_that_send_every_branch,
            "Multiplied",
        ),
    ],
)
def test_the_checks_notice_a_safeguard_that_is_removed(story, remove, complaint, monkeypatch):
    story()

    remove(monkeypatch)
    with pytest.raises(AssertionError, match=complaint):
        story()
