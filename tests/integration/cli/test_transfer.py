import json
import tarfile
from uuid import uuid4

from functions.api.routes import transfer
from tests.support.tars import entries_of, failed_record, packed


def test_a_tar_is_imported_once_and_exported_by_did_or_filter(cli, stack, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    old, new = str(uuid4()), str(uuid4())
    aged = failed_record(old) | {"created": "2025-01-01T00:00:00.000Z"}
    (tmp_path / "in.tar").write_bytes(packed(entries_of(old, record=aged) + entries_of(new)))

    first = cli("import", "in.tar")
    assert "Imported 2 DeltaFiles (10 bytes of content)" in first.stdout
    assert "will take 1 of them" in first.stderr
    assert "imported before" in cli("import", "in.tar", status=1).stderr
    stack.settle()

    assert cli.json("export", new)["path"] == f"{new}.tar"
    assert "File exists" in cli("export", "-", input=new, status=1).stderr
    monkeypatch.setattr(transfer, "BODY_BYTES", 0)  # by way of S3
    some = cli("export", "--stage", "error", "-n", 1, "-o", "out.tar")
    assert "Wrote 1 DeltaFile to out.tar" in some.stdout
    assert "More DeltaFiles match" in some.stderr
    with tarfile.open("out.tar") as tar:
        record, content = (tar.extractfile(member).read() for member in tar)
    assert (json.loads(record)["did"], content) == (old, b"hello")

    assert "No DeltaFiles match" in cli("export", "--name", "z", "-o", "no.tar", status=1).stderr
    assert not (tmp_path / "no.tar").exists()


def test_nothing_is_sent_for_an_empty_selection_or_an_empty_file(terminal, tmp_path):
    (tmp_path / "empty.tar").touch()

    assert "Give dids, or a filter" in terminal("export", status=2).stderr
    assert "no dids on standard input" in terminal("export", "-", input="", status=1).stderr
    assert "is empty" in terminal("import", tmp_path / "empty.tar", status=1).stderr
