# SPDX-License-Identifier: BSD-3-Clause
"""Runs programs under rove run, and reads what they and it say."""

import re
import subprocess
import time
from collections import Counter
from contextlib import suppress
from functools import cache

from .host import BUILD, ROVE

LIBRARY = BUILD / "lib/verbs/librove-verbs.so"
COUNTERS = re.compile(r"rove run: counters of process \d+:(.*)\n")
RPING_RACE = "rdma_get_cm_event: Bad file descriptor"
PERFTESTS = [f"ib_{operation}_{kind}" for operation in ("send", "write", "read", "atomic")
             for kind in ("lat", "bw")]


@cache
def sanitizer():
    """ASan's runtime has to come first, also in programs that were built without it."""
    found = re.search(r"/\S*libasan\S*", subprocess.check_output(["ldd", ROVE], text=True))
    if not found:
        return []
    settings = f'LD_PRELOAD="{found[0]} $LD_PRELOAD" ASAN_OPTIONS=detect_leaks=0'
    return ["sh", "-c", settings + ' exec "$@"', "sh"]


def rove_run(*arguments, rove=ROVE):
    return [*sanitizer(), rove, "run", *arguments]


def counters(result):
    """One Counter for each process that --counters has reported on."""
    return [Counter({name: int(value) for name, value in re.findall(r"(\w+)=(\d+)", line)})
            for line in COUNTERS.findall(result.err)]


def notices(result):
    return re.findall(r"^rove run: (.*)", COUNTERS.sub("", result.err), re.M)


def wait_asleep(process):
    """A listener of rdma_cm has no socket to look for, but it sleeps once it listens."""
    def threads():
        with suppress(OSError):
            return [re.findall(r"^(?:Name|State|voluntary_ctxt_switches):\s*(\S+)",
                               status.read_text(), re.M)
                    for status in process.proc.glob("task/*/status")]
        return []

    def asleep():
        before = threads()
        time.sleep(0.01)
        return (any(name == "rove-progress" for name, _, _ in before) and
                all(state == "S" for _, state, _ in before) and threads() == before)

    return process.wait_for(asleep, "it to wait for a client")


def succeed(process):
    """Like finish(), but for the race in rdma-core 44's rping, which frees a channel that a thread
    still reads. It prints the same message on Soft-RoCE, in about one run of 150."""
    result = process.finish(None)
    if not ("DISCONNECT EVENT" in result.err and RPING_RACE in result.err):
        process.finish()
    return result


def has_perftest_row(result, size, iterations):
    """Its line of results. The figures are inf or nan if it failed to calibrate its clock."""
    return re.search(rf"^ *{size}\s+{iterations}\s+([\d.]+|inf|-?nan)\s", result.out, re.M)
