import io
import os
import zipfile

import httpx
import pytest

from functions.cli import content, sending
from tests.support import flows

LARGE = os.urandom(4_600_000)


@pytest.fixture
def folder(tmp_path):
    for name in ("a.csv", "deep/b.json", "naïve\n.txt", ".hidden", ".git/config"):
        (path := tmp_path / "drop" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text("the same bytes")
    return tmp_path / "drop"


def test_a_folder_is_sent_once_however_often_it_is_ingested(cli, stack, flowing, folder):
    first = cli.json("ingest", "in", folder, "-m", "city=Köln")
    (folder / "a.csv").write_text("edited")
    second = cli.json("ingest", "in", folder, "-m", "city=Köln")

    files = [stack.deltafile(each["did"]) for each in first]
    assert [(f.name, f.content(f.flows[0])[0].media_type) for f in files] == [
        ("a.csv", "text/csv"),
        ("naïve\n.txt", "text/plain"),
        ("deep/b.json", "application/json"),
    ]
    assert all(file.metadata(file.flows[0]) == {"city": "Köln"} for file in files)
    assert [each["repeated"] for each in second] == [False, True, True]
    assert [each["did"] for each in second[1:]] == [each["did"] for each in first[1:]]
    assert not cli.json("ingest", "in", folder / "a.csv", "--again")[0]["repeated"]


def test_a_lost_reply_makes_no_second_deltafile(cli, stack, flowing):
    answer = cli.answer

    def lose_the_first(request):
        reply = answer(request)
        if len(cli.requests) == 1:
            raise httpx.ReadTimeout("lost")
        return reply

    cli.answer = lose_the_first
    [sent] = cli.json("ingest", "in", "-", "--name", "piped.txt", input="hello")
    stack.settle()

    assert cli.json("search", "--dids") == [sent["did"]]
    assert cli("content", sent["did"]).stdout == "hello"


def test_a_large_file_goes_up_and_comes_down_by_presigned_urls(cli, flowing, tmp_path):
    (big := tmp_path / "big.bin").write_bytes(LARGE)

    [sent] = cli.json("ingest", "in", big)
    cli("content", sent["did"], "-o", tmp_path / "back.bin")

    assert (tmp_path / "back.bin").read_bytes() == LARGE
    assert [r.method for r in cli.requests if r.url.port != 8042] == ["PUT", "GET"]


def test_an_interrupted_upload_goes_on_with_what_is_missing(cli, flowing, tmp_path, monkeypatch):
    monkeypatch.setattr(sending, "DIRECT_BYTES", 1)
    (path := tmp_path / "a.txt").write_text("in parts")
    answer = cli.answer

    def never_commit(request):
        if request.url.path.endswith("/commit"):
            raise httpx.ConnectError("gone")
        return answer(request)

    cli.answer = never_commit
    cli("ingest", "in", path, status=1)
    cli.answer = answer
    [sent] = cli.json("ingest", "in", path)

    assert [request.method for request in cli.requests].count("PUT") == 1
    assert cli("content", sent["did"]).stdout == "in parts"


def test_a_source_that_refuses_is_reported_once(cli, folder):
    result = cli("ingest", "nowhere", folder, "--parallel", "1", status=1)

    assert result.stderr == "Error: The rest data source named nowhere is not installed\n"
    assert len(cli.requests) == 1


def test_a_rate_limit_paces_an_ingest(cli, stack, flowing, folder):
    limit = "{unit: FILES, maxAmount: 1, durationSeconds: 30}"
    stack.graphql(f'mutation {{ setRestDataSourceRateLimit(name: "in", rateLimit: {limit}) }}')
    cli.sleep = lambda seconds: stack.clock.advance(4)

    assert len(cli("ingest", "in", folder, "--parallel", "1").stdout.splitlines()) == 3


def test_a_file_that_vanishes_does_not_stop_the_others(cli, flowing, folder):
    answer = cli.answer
    cli.answer = lambda request: (folder / "naïve\n.txt").unlink(True) or answer(request)

    outcomes = cli.json("ingest", "in", folder, "--parallel", "1", status=1)

    assert [each.get("error") for each in outcomes] == [None, "No such file or directory", None]


def test_content_stays_in_the_folder_asked_for_and_replaces_nothing(cli, stack, tmp_path):
    flows.source(stack, "in", "raw")
    flows.transform(stack, "unzip", "raw", "ok", flows.action("compress.Decompress"))
    with zipfile.ZipFile(archive := io.BytesIO(), "w") as packing:
        for name in ("a/b.txt", "a_b.txt", "link"):
            packing.writestr(name, name)
    zipped = stack.ingest("in", archive.getvalue())
    others = [stack.ingest("in", name=name) for name in ("../up", "/abs", "..", "c:\\x", "n" * 999)]
    stack.settle()
    (out := tmp_path / "out").mkdir()
    (out / "link").symlink_to(tmp_path / "elsewhere")

    assert "Give --index N, or -o FOLDER/" in cli("content", zipped, status=1).stderr
    for did in (zipped, *others):
        cli("content", did, "-o", out)

    assert [path.name for path in tmp_path.iterdir()] == ["out"]
    assert len(list(out.iterdir())) == 9
    assert [(out / n).read_text() for n in ("a_b.txt", "a_b-2.txt")] == ["a/b.txt", "a_b.txt"]
    assert cli("content", zipped, "--index", "2").stdout == "link"
    assert cli("content", zipped, "--first").stdout_bytes == archive.getvalue()


def test_content_on_a_terminal_gives_it_no_instructions(capsys, monkeypatch):
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)

    content.print_as_text(iter([b"a\tb\r\n\x1b]0;title\x07 \xc3", b"\xa9\rover"]))

    assert capsys.readouterr().out == "a\tb\r\n\\x1b]0;title\\x07 é\\rover\n"


@pytest.mark.parametrize(("charset", "by_upload"), [("utf-8", 0), ("cp1252", 1), ("utf-16", 1)])
def test_text_that_the_gateway_would_alter_goes_by_upload(
    cli, flowing, tmp_path, charset, by_upload
):
    (path := tmp_path / "shops.csv").write_text("Malmö", charset)

    [sent] = cli.json("ingest", "in", path)

    assert [r.method for r in cli.requests].count("PUT") == by_upload
    assert cli("content", sent["did"]).stdout_bytes == path.read_bytes()
