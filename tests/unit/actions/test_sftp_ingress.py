"""Against an SSH server that each test starts on loopback."""

import errno
import os
from random import Random

import pytest

from domain.errors import TryLater
from tests.support.partners import PartnerBench
from tests.support.ssh_server import SshServer

LARGE = Random(1).randbytes(5_000_000)
MOVE = {"afterwards": "MOVE", "moveTo": "in/done", "recursive": True}
KEEP = {"afterwards": "KEEP"}


@pytest.fixture
def bench():
    return PartnerBench()


@pytest.fixture
def server(tmp_path):
    (tmp_path / "in").mkdir()
    with SshServer(tmp_path) as running:
        yield running


@pytest.fixture
def run(bench, server):
    given = server.login | {"directory": "in", "fileRegex": ".*"}
    return lambda **more: bench.collect("SftpIngress", **given | more)


def refuse(server, operation, start):
    def before(asked, path):
        if asked == operation and path.startswith(start):
            raise OSError(errno.EACCES, "no")

    server.before = before


def die_after(bench, step):
    def after(done):
        if done == step:
            bench.intake.after = lambda _: None
            raise TryLater("killed")

    bench.intake.after = after


@pytest.mark.parametrize("most_read", [32768, 20_000])
def test_matching_files_are_taken_oldest_first_and_deleted(bench, server, run, most_read):
    server.most_read = most_read
    server.put("in/a é.csv", LARGE, modified=2000)
    server.put("in/z.csv", b"", modified=1000)
    for other in ("in/a.csv.part", "in/sub/b.csv", "elsewhere.csv"):
        server.put(other)
    (server.root / "in/link.csv").symlink_to(server.root / "elsewhere.csv")

    collected = run(fileRegex=r".*\.csv")

    assert (collected.status, collected.message) == ("HEALTHY", "Took 2 files")
    assert bench.intake.files == [("z.csv", b""), ("a é.csv", LARGE)]
    assert set(server.files()) == {"in/a.csv.part", "in/sub/b.csv", "in/link.csv", "elsewhere.csv"}
    first, _ = bench.intake.items.values()
    assert first.media_type == "*/*"
    assert first.metadata == {"remotePath": "/in/z.csv", "remoteModified": "1970-01-01T00:16:40Z"}


@pytest.mark.parametrize("directory", ["/in/", "./in", "~/in", "in/../in"])
def test_subfolders(bench, server, run, directory):
    server.put("in/a/b/c.json")
    server.put("in/.deltafiles-123.part")
    run(directory=directory, recursive=True, mediaType="auto")
    [item] = bench.intake.items.values()
    assert (item.name, item.media_type) == ("a/b/c.json", "application/json")


@pytest.mark.parametrize(
    ("afterwards", "step", "left"),
    [({}, "take", []), (MOVE, "take", ["in/done/a", "in/done/b"])]
    + [(KEEP, step, ["in/a", "in/b"]) for step in ("take", "remember")],
)
def test_a_run_that_dies_is_repeated_harmlessly(bench, server, run, afterwards, step, left):
    server.put("in/a", b"1")
    server.put("in/b", b"2")
    die_after(bench, step)
    with pytest.raises(TryLater):
        run(**afterwards)
    assert len(server.files()) == 2
    assert [run(**afterwards).message for _ in "12"] == ["Took 1 file", "Took 0 files"]
    assert bench.intake.files == [("a", b"1"), ("b", b"2")]
    assert sorted(server.files()) == left


@pytest.mark.parametrize("afterwards", [{}, MOVE])
def test_other_bytes_under_the_same_name_size_and_time_are_a_new_file(
    bench, server, run, afterwards
):
    for data in (b"one", b"two", b"two", b"one", b"six"):
        server.put("in/a", data)
        run(**afterwards)
        assert "in/a" not in server.files()
    assert [data for _, data in bench.intake.files] == [b"one", b"two", b"six"]


def test_a_file_is_not_deleted_on_trust_when_its_earlier_content_is_gone(bench, server, run):
    server.put("in/a", b"one")
    run()
    bench.intake.contents.clear()
    server.put("in/a", b"two")
    run()
    assert bench.intake.files == [("a", b"two")]


def test_a_move_overwrites_nothing_and_is_not_collected_again(bench, server, run):
    for data in (b"1", b"2", b"3"):
        server.put("in/sub/a.tar.gz", data, modified=0)
        run(**MOVE)
    assert server.files() == {
        "in/done/sub/a.tar.gz": b"1",
        "in/done/sub/a-19700101T000000.tar.gz": b"2",
        "in/done/sub/a-19700101T000000-2.tar.gz": b"3",
    }
    assert len(bench.intake.files) == 3


@pytest.mark.parametrize("move_to", ["in", "/in/", "."])
def test_a_move_that_would_be_collected_again_is_refused(bench, server, run, move_to):
    server.put("in/a")
    collected = run(**MOVE | {"moveTo": move_to})
    assert (collected.status, bench.intake.files) == ("UNHEALTHY", [])
    assert "moveTo cannot be" in collected.message


def test_a_kept_file_is_taken_again_when_rewritten_and_forgotten_when_gone(bench, server, run):
    server.put("in/a", b"1")
    run(**KEEP)
    refuse(server, "open", "in/")
    assert run(**KEEP).message == "Took 0 files"
    refuse(server, None, "")
    server.put("in/a", b"2", modified=1_700_000_001)
    run(**KEEP)
    assert bench.intake.files == [("a", b"1"), ("a", b"2")]
    (server.root / "in/a").unlink()
    run(**KEEP)
    assert bench.intake.versions == {}


def test_files_in_a_folder_that_cannot_be_listed_are_not_forgotten(bench, server, run):
    server.put("in/sub/a")
    run(**KEEP, recursive=True)
    refuse(server, "list_folder", "in/sub")
    collected = run(**KEEP, recursive=True)
    assert collected.status == "DEGRADED"
    assert "sub/ (Permission denied)" in collected.message
    assert list(bench.intake.versions) == ["/in/sub/a"]


@pytest.mark.parametrize("hours_out", [-9, 0, 9])
def test_a_growing_file_is_passed_over_whatever_the_servers_clock(bench, server, run, hours_out):
    time = bench.clock.now().timestamp() + hours_out * 3600
    server.put("in/a", b"half", time)
    bench.clock.sleep = lambda seconds: server.put("in/a", b"half and half", time)
    assert run().message == "Took 0 files; left 1 still being written"
    run()
    assert bench.intake.files == [("a", b"half and half")]


def test_a_long_settling_time_goes_by_the_files_age(bench, server, run):
    server.put("in/a", modified=bench.clock.now().timestamp() - 599)
    assert "left 1" in run(settleSeconds=600).message
    bench.clock.advance(1)
    assert run(settleSeconds=600).message == "Took 1 file"


@pytest.mark.parametrize("rewritten", [b"tw", b"two", b"three"])
def test_a_file_that_changes_while_it_is_read_is_left(bench, server, run, rewritten):
    server.put("in/a", b"one")
    server.before = lambda asked, _: asked == "read" and server.put("in/a", rewritten, 1)
    run()
    assert (bench.intake.files, server.files()) == ([], {"in/a": rewritten})


def test_a_file_that_changes_once_it_is_stored_is_not_deleted(bench, server, run):
    server.put("in/a", b"one")
    bench.intake.after = lambda _: server.put("in/a", b"three")
    run()
    assert server.files() == {"in/a": b"three"}


def test_a_full_run_asks_for_another(bench, server, run):
    for name in "abcde":
        server.put(f"in/{name}")
    bench.intake.room = 2
    assert [run(**KEEP).execute_immediate for _ in range(3)] == [True, True, False]
    assert ([name for name, _ in bench.intake.files], bench.intake.memo) == ([*"abcde"], None)


def test_unreadable_files_starve_nothing_and_cause_no_endless_round(bench, server, run):
    for name in ("bad1", "bad2", "bad3", "bad4", "bad5", "good"):
        server.put(f"in/{name}")
    refuse(server, "open", "in/bad")
    bench.intake.room = 2
    runs = [run()]
    while runs[-1].execute_immediate and len(runs) < 10:
        runs.append(run())
    assert (bench.intake.files, len(server.files())) == ([("good", b"data")], 5)
    assert len(runs) == 4
    assert {each.status for each in runs} == {"DEGRADED"}
    assert "2 failed: bad1 (Permission denied), bad2" in runs[0].message


def test_a_file_that_breaks_the_connection_starves_nothing(bench, server, run):
    server.put("in/bad")
    server.put("in/good")
    server.before = lambda *asked: asked == ("read", "in/bad") and server.hang_up()
    for _ in range(2):
        collected = run()
        assert collected.status == "UNHEALTHY"
        assert "bad: The connection broke off" in collected.message
    assert (bench.intake.files, list(server.files())) == ([("good", b"data")], ["in/bad"])


def test_a_name_that_is_not_utf8_is_named_and_holds_up_nothing(bench, server, run):
    try:
        server.put(os.fsdecode(b"in/caf\xe9"))
    except OSError:
        pytest.skip("This file system takes only UTF-8 names")
    server.put("in/good")
    collected = run()
    assert (collected.status, len(bench.intake.files)) == ("DEGRADED", 1)
    assert "caf\\xe9 (its name is not UTF-8" in collected.message


def test_a_file_that_cannot_be_deleted_is_taken_once_even_after_its_deltafile_is_gone(
    bench, server, run
):
    server.put("in/a")
    refuse(server, "remove", "in/")
    assert "a (taken, but unable to delete it: Permission denied)" in run().message
    bench.intake.items.clear()
    bench.intake.contents.clear()
    assert run().status == "DEGRADED"
    refuse(server, None, "")
    assert run().status == "HEALTHY"
    assert (bench.intake.files, server.files(), bench.intake.versions) == ([], {}, {})


@pytest.mark.parametrize(
    ("given", "said"),
    [
        ({"password": "wrong"}, "Authentication failed: 127.0.0.1 did not accept the password of"),
        ({"directory": "absent"}, "/absent/: No such file"),
    ],
)
def test_a_failure_is_unhealthy_with_its_reason(run, given, said):
    collected = run(**given)
    assert collected.status == "UNHEALTHY"
    assert collected.message.startswith(f"Unable to get files from SFTP server: {said}")


def test_a_run_with_no_room_for_even_one_file_says_so(bench, server, run):
    server.put("in/a")
    bench.intake.room = 0
    collected = run()
    assert (collected.status, collected.execute_immediate) == ("UNHEALTHY", False)
    assert "no time to take a file" in collected.message
