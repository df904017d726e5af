"""Runs many seeds, or replays one: `uv run python -m tests.simulation --seeds 10000`, or `--replay 1234`."""

import argparse
import os
import sys
from collections import Counter
from multiprocessing import Pool

from hookline.local.environment import isolated, replaced_environment
from tests.simulation import hints
from tests.simulation.checker import violations
from tests.simulation.checker.excuses import Tally
from tests.simulation.checker.facts import attempt_of
from tests.simulation.scenario import START_MS, simulate
from tests.simulation.themes import CI_SEEDS, mode_of, theme_of


def judge(seed):
    try:
        history = simulate(seed)
    except Exception as error:
        return seed, [f"the run raised {error!r}"], Counter(), Tally()
    counts = Counter({f"fault: {fault}": count for fault, count in history.faults.items()})
    counts["events published"] = len(history.published)
    for feed in history.feeds:
        counts["requests"] += len(feed.seen)
        counts.update(f"events {event['status']}" for event in feed.events.values())
    tally = Tally()
    return seed, violations(history, tally), counts, tally


def replay(seed, variation):
    history = simulate(seed, variation)
    print(f"Theme: {theme_of(seed).name}, {mode_of(seed)}")
    for feed in history.feeds:
        print(f"{feed.id}, number {feed.number}: {feed.settings[0].policy}")
        lines = [
            (a.start_ms, a.end_ms, f"staff: {a.name} {a.argument or ''} confirmed={a.confirmed}") for a in feed.actions
        ]
        lines += [(each.from_ms, each.landed_ms, f"now {each.status}") for each in feed.statuses]
        lines += [(e["recorded_ms"], e["recorded_ms"], f"recorded {e['body'].decode()}") for e in feed.events.values()]
        for seen in feed.seen:
            fate = " (its sender then failed)" if seen.sender.helpless else ""
            lines.append(
                (seen.start_ms, seen.end_ms, f"{seen.members} attempt {attempt_of(seen)}: {seen.status}{fate}")
            )
        for start_ms, end_ms, line in sorted(lines):
            print(f"  {(start_ms - START_MS) / 1000:11.3f} to {(end_ms - START_MS) / 1000:11.3f}  {line}")
        print("  ", {sequence: event["status"] for sequence, event in feed.events.items()})
    found = violations(history)
    print("\n".join(found) or "No violation.")
    return bool(found)


def run_many(first, count, processes):
    totals, excuses, failed = Counter(), Tally(), 0
    with Pool(processes, maxtasksperchild=50) as pool:
        for seed, found, counts, tally in pool.imap_unordered(judge, range(first, first + count), chunksize=20):
            totals += counts
            excuses.update(tally)
            failed += bool(found)
            if found:
                print(f"seed {seed}: {found[0]}", flush=True)
    for name, total in sorted(totals.items()):
        print(f"{total:>10,}  {name}")
    print("", *excuses.lines(), "", sep="\n")
    common = excuses.common() if count >= len(CI_SEEDS) else []  # Among fewer seeds, a share says little.
    print(f"{count:,} seeds from {first}, {failed} with a violation. Too common: {', '.join(common) or 'no excuse'}")
    return bool(failed or common)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=1000)
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--processes", type=int, default=os.cpu_count())
    parser.add_argument("--replay", type=int, metavar="SEED")
    parser.add_argument("--variation", type=int, default=0, help="of the seed that is replayed, as a hint gives it")
    parser.add_argument("--hints", action="store_true", help="find again, for each rule, a run that needs it")
    options = parser.parse_args()
    with replaced_environment(isolated("http://127.0.0.1:9")):
        if options.hints:
            sys.exit(bool(hints.refresh(options.processes)))
        if options.replay is not None:
            sys.exit(replay(options.replay, options.variation))
        sys.exit(run_many(options.first, options.seeds, options.processes))
