"""Nothing multiplies: each message, and each delivery, is repeated only at a steady rate.

So under a lasting fault, a file's messages and deliveries grow no faster than its branches times
the time.
"""

import re
from collections import defaultdict

_AT_ONCE = 20
_SECONDS_FOR_ANOTHER = 10
_PUT_OFF = re.compile(r',"putOff":\d+')


def check_growth(world):
    _check("message", ((_PUT_OFF.sub("", body), at) for at, body in world.sent))
    _check("delivery", (((each.sink, each.key), each.at) for each in world.deliveries))


def _check(what, happenings):
    times = defaultdict(list)
    for which, at in happenings:
        times[which].append(at)
        count, seconds = len(times[which]), (at - times[which][0]).total_seconds()
        assert count <= _AT_ONCE + seconds / _SECONDS_FOR_ANOTHER, (
            f"Multiplied: the {what} {which} came {count} times in {seconds:.0f} s"
        )
