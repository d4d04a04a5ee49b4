"""`make soak`: the whole crash sweep, and many seeds of the simulation."""

import argparse
import multiprocessing
import sys
import time
import traceback
from collections import Counter

from tests.integration.proof import sweep
from tests.integration.proof.faults import Fault
from tests.integration.proof.simulation import simulate

_COMMAND = "python -m tests.integration.proof.soak"


def main():
    parser = argparse.ArgumentParser(_COMMAND, description=__doc__)
    parser.add_argument("--seeds", type=int, default=200, help="how many seeds")
    parser.add_argument("--first", type=int, default=0, help="the first of them")
    parser.add_argument("--sweep", nargs="*", choices=sweep.SCENARIOS, default=sweep.SCENARIOS)
    parser.add_argument("--processes", type=int, default=2)
    parser.add_argument("--seed", type=int, help="run only this seed")
    parser.add_argument("--kill", nargs=3, metavar=("SCENARIO", "CALL", "before|after"))
    options = parser.parse_args()
    if options.seed is not None:
        return _report(map(_run, [("seed", options.seed)]))
    if options.kill:
        name, number, when = options.kill
        return _report(map(_run, [(name, int(number), Fault(f"dies {when}"))]))
    seeds = [("seed", options.first + number) for number in range(options.seeds)]
    with multiprocessing.get_context("spawn").Pool(options.processes) as pool:
        points = [point for some in pool.map(sweep.kill_points, options.sweep) for point in some]
        return _report(pool.imap_unordered(_run, seeds + points))


def _run(case):
    """Gives what it counted, and a failure with the command that repeats it."""
    kind, number, *death = case
    try:
        if death:
            sweep.run(*case)
            return Counter({f"kill points: {kind}": 1}), None
        world = simulate(number)
    except Exception:
        again = f"--kill {kind} {number} {death[0].split()[1]}" if death else f"--seed {number}"
        return Counter(failed=1), f"{traceback.format_exc(-4)}FAILED: {_COMMAND} {again}\n"
    counts = Counter({f"faults: {fault}": times for fault, times in world.injected.items()})
    counts.update(seeds=1, calls=len(world.trace), DeltaFiles=len(world.history))
    counts["deliveries"] = len({delivery.key for delivery in world.deliveries})
    counts["deliveries repeated"] = len(world.deliveries) - counts["deliveries"]
    return counts, None


def _report(results):
    total, began = Counter(), time.monotonic()
    for done, (counts, failure) in enumerate(results, 1):
        total.update(counts)
        if done % 50 == 0:
            print(f"{done} runs", flush=True)
        if failure:
            print(failure, flush=True)
    for name, count in sorted(total.items()):
        print(f"{count:9,}  {name}")
    print(f"{total['failed']} failed, in {time.monotonic() - began:.0f} s")
    return 1 if total["failed"] else 0


if __name__ == "__main__":
    sys.exit(main())
