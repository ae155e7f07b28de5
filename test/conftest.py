# SPDX-License-Identifier: BSD-3-Clause
"""Makes pytest speak TAP, so that Meson counts each test and shows each skip's reason."""

import signal
import sys

import pytest

pytest.register_assert_rewrite("harness")
pytest_plugins = ["harness.fixtures"]
results = []

# Meson ends a test that overruns with SIGTERM. The fixtures must still clean up.
signal.signal(signal.SIGTERM, signal.default_int_handler)


def pytest_runtest_logreport(report):
    if report.when == "call" or not report.passed:
        emit(report)


def pytest_collectreport(report):
    if not report.passed:
        emit(report)


def emit(report):
    results.append(report)
    line = f"{'not ok' if report.failed else 'ok'} {len(results)} - {report.nodeid}"
    if report.skipped:
        line += " # SKIP " + report.longrepr[2].removeprefix("Skipped: ")
    print(line, file=sys.__stdout__, flush=True)
    if report.failed:
        print(report.longreprtext, report.capstdout, report.capstderr, sep="\n", file=sys.stderr)


def pytest_sessionfinish():
    print(f"1..{len(results)}", file=sys.__stdout__)
