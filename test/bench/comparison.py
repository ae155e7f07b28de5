# SPDX-License-Identifier: BSD-3-Clause
"""Runs Rove and its baselines in interleaved rounds, and prints the paired ratios."""

import random
import statistics
from dataclasses import dataclass

from programs import distance

# Times between the two CPUs that differ by less than this factor count as one placement.
SAME_PLACEMENT = 1.7
LEAST_PAIRS = 3

UNITS = {"p50_ns": ("ns", 1), "p99_ns": ("ns", 1), "p999_ns": ("ns", 1), "each_ns": ("ns", 1),
         "msg_per_s": ("M/s", 1e6), "gbit_per_s": ("Gb/s", 1), "conn_per_s": ("k/s", 1e3),
         "request_per_s": ("k/s", 1e3)}


@dataclass
class Baseline:
    """Of several ways to run it, each round takes the best."""

    name: str
    ways: list
    key: str


def figure(values, key):
    unit, scale = UNITS[key]
    value = statistics.median(values) / scale
    return f"{value:.0f} {unit}" if value >= 1000 else f"{value:.4g} {unit}"


def is_steady(times):
    return max(times) < SAME_PLACEMENT * min(times)


def run_rounds(ways, rounds):
    """Each result gets the distance between the CPUs just before and after it."""
    results = {way: [] for way in ways}
    after = distance()
    for _ in range(rounds):
        for way in random.sample(list(results), len(results)):
            before, result, after = after, way(), distance()
            results[way].append({**result, "distances": [before, after]})
    return results


def by_placement(rows):
    """Groups the rounds through which the CPUs stayed in place, and leaves the others out. If
    they moved too often for that, all the rounds are one group, with no distance."""
    steady = sorted(((min(times), row) for row in rows
                     if is_steady(times := [time for run in row for time in run["distances"]])),
                    key=lambda pair: pair[0])
    groups = []
    for time, row in steady:
        if not groups or not is_steady([groups[-1][0][0], time]):
            groups.append([])
        groups[-1].append((time, row))
    return [(statistics.median(time for time, _ in group), [row for _, row in group])
            for group in groups if len(group) >= LEAST_PAIRS] or [(None, rows)]


def report(baseline, apart, rows):
    key = baseline.key
    best = min if key.endswith("_ns") else max
    ours = [row[0][key] for row in rows]
    theirs = [best(run[key] for run in row[1:]) for row in rows]
    low, ratio, high = statistics.quantiles([a / b for a, b in zip(ours, theirs)])
    placement = f"CPUs {apart:3.0f} ns apart" if apart else "CPUs moving"
    print(f"  {figure(ours, key):>11} / {figure(theirs, key):>11} {baseline.name:<24}"
          f"{ratio:6.2f} ({low:.2f} to {high:.2f})  {len(rows):2} rounds, {placement}",
          flush=True)


def compare(title, subject, baselines, rounds):
    results = run_rounds([subject, *(way for b in baselines for way in b.ways)], rounds)
    print(title)
    for baseline in baselines:
        rows = list(zip(results[subject], *(results[way] for way in baseline.ways)))
        for apart, group in by_placement(rows):
            report(baseline, apart, group)
