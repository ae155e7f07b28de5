# SPDX-License-Identifier: BSD-3-Clause
"""Makes pytest speak TAP, so that Meson counts each test and shows each skip's reason."""

import signal
import sys

import pytest

pytest.register_assert_rewrite("harness")
pytest_plugins = ["harness.fixtures"]

# Meson ends a test that overruns with SIGTERM. The fixtures must still clean up.
signal.signal(signal.SIGTERM, signal.default_int_handler)


class Tap:
    def __init__(self):
        self.count = 0

    def emit(self, report):
        self.count += 1
        line = f"{'not ok' if report.failed else 'ok'} {self.count} - {report.nodeid}"
        if report.skipped:
            line += " # SKIP " + report.longrepr[2].removeprefix("Skipped: ")
        print(line, file=sys.__stdout__, flush=True)

    def pytest_runtest_logreport(self, report):
        if report.when == "call" or not report.passed:
            self.emit(report)

    def pytest_collectreport(self, report):
        if not report.passed:
            self.emit(report)

    def pytest_sessionfinish(self):
        print(f"1..{self.count}", file=sys.__stdout__)


def pytest_addoption(parser):
    parser.addoption("--tap", action="store_true", help="write TAP, and the report to stderr")


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config):
    if config.option.tap:
        sys.stdout = sys.stderr  # where pytest's own reporter, made next, will write
        config.pluginmanager.register(Tap())
