from datetime import UTC, datetime

import pytest

from domain.configuration.schedules import next_time
from domain.errors import Refused


def times(cron, start, zone=None, count=3):
    at, found = datetime.fromisoformat(start).replace(tzinfo=UTC), []
    for _ in range(count):
        at = next_time(cron, zone, at)
        found.append(at)
    return found


@pytest.mark.parametrize(
    ("cron", "days"),
    [
        ("@daily", "03-03 03-04 03-05"),
        ("@weekly", "03-08 03-15 03-22"),
        ("@MONTHLY", "04-01 05-01 06-01"),
        ("0 0 0 L * ?", "03-31 04-30 05-31"),
        ("0 0 0 L-3 * *", "03-28 04-27 05-28"),
        ("0 0 0 LW * *", "03-31 04-30 05-29"),
        ("0 0 0 1W AUG-NOV *", "08-03 09-01 10-01"),
        ("0 0 0 15W,20 * *", "03-16 03-20 04-15"),
        ("0 0 0 31W * *", "03-31 05-29 07-31"),
        ("0 0 0 * * 5L", "03-27 04-24 05-29"),
        ("0 0 0 * * THUL", "03-26 04-30 05-28"),
        ("0 0 0 ? * mon#1", "04-06 05-04 06-01"),
        ("0 0 0 * * 7", "03-08 03-15 03-22"),
        ("0 0 0 * * SAT-SUN", "03-07 03-08 03-14"),
        ("0 0 0 * * SUN-MON", "03-08 03-09 03-15"),
        ("0 0 0 * * */2", "03-04 03-06 03-08"),
        ("0 0 0 13 * FRI", "03-13 11-13 08-13"),  # Spring: both must match
        ("0 0 10 * FRI", "03-06 03-10 03-13"),  # a crontab: either
    ],
)
def test_days(cron, days):
    assert " ".join(f"{at:%m-%d}" for at in times(cron, "2026-03-02T09:00")) == days


@pytest.mark.parametrize(
    ("cron", "expected"),
    [
        ("*/20 * * * * *", "09:00:20 09:00:40 09:01:00"),
        (" 15  * * * * ", "09:15:00 10:15:00 11:15:00"),
        ("0 0/30 8-9 * * *", "09:30:00 08:00:00 08:30:00"),
        ("@hourly", "10:00:00 11:00:00 12:00:00"),
    ],
)
def test_times_of_day(cron, expected):
    assert " ".join(f"{at:%T}" for at in times(cron, "2026-03-02T09:00")) == expected


@pytest.mark.parametrize(
    ("cron", "start", "in_utc"),
    [
        # New York skips from 02:00 to 03:00 at 07:00 UTC on 8 March.
        ("0 30 2 * * *", "2026-03-07T00:00", "07 07:30, 08 07:00, 09 06:30"),
        ("15 0,30 2 * * *", "2026-03-08T00:00", "08 07:00, 09 06:00, 09 06:30"),
        ("0 30 * * * *", "2026-03-08T05:00", "08 05:30, 08 06:30, 08 07:30"),
        # It has 01:00 to 02:00 twice, from 05:00 UTC on 1 November.
        ("0 30 1 * * *", "2026-10-31T00:00", "31 05:30, 01 05:30, 02 06:30"),
        ("30 1 * * *", "2026-11-01T06:10", "02 06:30, 03 06:30, 04 06:30"),
        ("0 30 * * * *", "2026-11-01T05:00", "01 05:30, 01 06:30, 01 07:30"),
    ],
)
def test_a_change_of_the_clocks_neither_drops_nor_doubles_a_run(cron, start, in_utc):
    assert ", ".join(f"{at:%d %H:%M}" for at in times(cron, start, "America/New_York")) == in_utc


@pytest.mark.parametrize(
    ("cron", "zone", "why"),
    [
        ("* * * *", None, "six fields"),
        ("0 0 0 * * * 2030", None, "six fields"),
        ("0 0 25 * * *", None, "bad hour"),
        ("0 0 0 31 2 *", None, "bad day-of-month"),
        ("0 0 0 31 2 MON", None, "no date"),
        ("0 0 0 40W * *", None, "no date"),
        ("@daily", "Mars/Olympus", "not a time zone"),
        ("@daily", "../../etc/passwd", "not a time zone"),
        ("@daily", "Europe", "not a time zone"),
    ],
)
def test_a_bad_schedule_names_its_fault(cron, zone, why):
    with pytest.raises(Refused, match=why):
        times(cron, "2026-03-02T09:00", zone)
