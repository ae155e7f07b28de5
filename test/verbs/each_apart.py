# SPDX-License-Identifier: BSD-3-Clause
"""each_apart.py DIRECTORY [OPTION...] [WORD...]: runs each of rdma-core's tests, or those with one
of the words in their names, in a process of its own. It prints each name, verdict and reason as a
line of JSON. The options are those of the suite's run_tests.py."""

import importlib
import json
import os
import signal
import sys
import unittest
from pathlib import Path

LONGEST_TEST = 60


def flatten(suite):
    for test in suite:
        yield from flatten(test) if isinstance(test, unittest.TestSuite) else [test]


def report(test, verdict, reason=""):
    print(json.dumps([test.id().removeprefix("tests."), verdict, reason]), file=results, flush=True)


def run(test):
    signal.alarm(LONGEST_TEST)
    result = unittest.TestResult()
    unittest.TestSuite([test]).run(result)
    if not result.wasSuccessful():
        report(test, "failed", "".join(text for _, text in result.errors + result.failures))
    elif result.skipped:
        report(test, "skipped", result.skipped[0][1])
    else:
        report(test, "passed")


directory = Path(sys.argv.pop(1))
sys.path[:0] = [str(directory), str(directory.parent)]
results = os.fdopen(os.dup(sys.stdout.fileno()), "w")
os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
importlib.import_module("args_parser").parser.parse_args()
for each in flatten(unittest.defaultTestLoader.loadTestsFromName("tests")):
    if not any(word in each.id() for word in sys.argv[1:] or [""]):
        continue
    if (child := os.fork()) == 0:
        run(each)
        os._exit(0)
    if status := os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]):
        report(each, "failed", f"its process ended with status {status}")
