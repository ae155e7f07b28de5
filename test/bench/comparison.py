# SPDX-License-Identifier: BSD-3-Clause
"""Runs Rove and its baselines in interleaved rounds, and prints the paired ratios."""

import random
import statistics
from dataclasses import dataclass

UNITS = {"p50_ns": ("ns", 1), "p99_ns": ("ns", 1), "p999_ns": ("ns", 1),
         "msg_per_s": ("M/s", 1e6), "gbit_per_s": ("Gb/s", 1), "conn_per_s": ("k/s", 1e3)}


@dataclass
class Baseline:
    """Of several ways to run it, each round takes the best."""

    name: str
    ways: list
    key: str
    target: float = None


def lower_is_better(key):
    return key.endswith("_ns")


def figure(values, key):
    unit, scale = UNITS[key]
    return f"{statistics.median(values) / scale:.4g} {unit}"


def verdict(ratio, baseline):
    if baseline.target is None:
        return ""
    if lower_is_better(baseline.key):
        return f"at most {baseline.target}: {'met' if ratio <= baseline.target else 'MISSED'}"
    return f"at least {baseline.target}: {'met' if ratio >= baseline.target else 'MISSED'}"


def compare(title, subject, baselines, rounds):
    results = {way: [] for way in [subject, *(way for b in baselines for way in b.ways)]}
    for _ in range(rounds):
        for way in random.sample(list(results), len(results)):
            results[way].append(way())

    print(title)
    for baseline in baselines:
        key = baseline.key
        best = min if lower_is_better(key) else max
        ours = [result[key] for result in results[subject]]
        theirs = [best(results[way][i][key] for way in baseline.ways) for i in range(rounds)]
        low, ratio, high = statistics.quantiles([a / b for a, b in zip(ours, theirs)])
        line = (f"  {figure(ours, key):>11} / {figure(theirs, key):>11} {baseline.name:<26}"
                f"{ratio:6.2f} ({low:.2f} to {high:.2f})  {verdict(ratio, baseline)}")
        print(line.rstrip(), flush=True)
