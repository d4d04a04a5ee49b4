import re
from datetime import UTC, datetime

import pytest


def test_stats_since_a_time_shows_what_went_through(cli, stack, flowing):
    stack.clock.advance(datetime.now(UTC) - stack.clock.now())
    stack.ingest("in", b"x" * 2000)
    stack.ingest("in", b"", metadata={"fail": "Disk full"})
    stack.settle()

    assert re.search(r"in +2 +2\S* kB +1 ", cli("stats", "--since", "24h", "--by", "source").stdout)
    by_flow = cli("stats", "--since", "1h", "--by", "flow", "--per", "hour").stdout
    assert re.search(r"check +transform +2 ", by_flow)
    (row,) = cli.json("stats", "--since", "1h", "--by", "cause", "--source", "in")[:1]
    assert (row["label"], row["errors"]) == ("Disk full", 1)
    assert cli.json("stats", "--since", "2h", "--until", "1h", "--by", "annotation:tier") == []


@pytest.mark.parametrize(
    ("flags", "message"),
    [("--by source", "need --since"), ("--since 1h --by annotation", "annotation:KEY")],
)
def test_stats_says_which_flag_is_missing(cli, flags, message):
    assert message in cli("stats", *flags.split(), status=2).stderr
