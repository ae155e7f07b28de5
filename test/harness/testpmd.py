# SPDX-License-Identifier: BSD-3-Clause
"""Makes dpdk-testpmd's command line, and drives it through its prompt."""

import os
import pty
import re
import select
import subprocess
import time
from functools import partial

from . import process

CPUS = ",".join(map(str, sorted(os.sched_getaffinity(0))[:8]))
TIMEOUT_S = 120
PROMPT = "testpmd> "
wait_until = partial(process.wait_until, timeout=TIMEOUT_S)


def command_line(megabytes, mbufs, eal, options=(), lcores=2):
    """Its lcores share the CPUs, and it needs no hugepages."""
    return ["dpdk-testpmd", "--no-huge", f"-m{megabytes}", "--no-shconf", "--no-telemetry",
            f"--lcores=(0-{lcores - 1})@({CPUS})", *eal, "--", "--no-mlockall", "--no-flush-rx",
            f"--total-num-mbufs={mbufs}", *options]


class Testpmd:
    __test__ = False

    def __init__(self, command):
        # On a pipe, testpmd would keep its output in a buffer.
        self.terminal, other_end = pty.openpty()
        self.process = subprocess.Popen(command, stdin=other_end, stdout=other_end,
                                        stderr=other_end)
        os.close(other_end)
        self.has_prompted = False

    def read_until(self, pattern):
        """With no pattern, reads until the program ends."""
        text, deadline = "", time.monotonic() + TIMEOUT_S
        while not (pattern and re.search(pattern, text, re.S)):
            left = deadline - time.monotonic()
            assert left > 0 and select.select([self.terminal], [], [], left)[0], text
            try:
                text += os.read(self.terminal, 65536).decode(errors="replace")
            except OSError:
                assert not pattern, text
                break
        return text

    def read_available(self):
        text = ""
        while select.select([self.terminal], [], [], 0)[0]:
            text += os.read(self.terminal, 65536).decode(errors="replace")
        return text

    def ask(self, command):
        """Returns what the command printed, even if it failed."""
        if not self.has_prompted:
            print(self.read_until(PROMPT))
            self.has_prompted = True
        os.write(self.terminal, command.encode() + b"\n")
        return self.read_until("\n.*" + PROMPT)

    def __call__(self, *commands):
        """Runs each command, and returns what the last one printed."""
        for command in commands:
            text = self.ask(command)
            assert not re.search("Bad arguments|Command not found|Fail|Caught PMD", text), text
        return text

    def xstats(self, port=0):
        pairs = re.findall(r"^(\w+): (\d+)", self(f"show port xstats {port}"), re.M)
        return {name: int(value) for name, value in pairs}

    def mac(self):
        found = re.search("MAC address: ([0-9A-F:]+)", self("show port info 0"))
        return bytes.fromhex(found[1].replace(":", ""))

    def wait_for_link(self):
        wait_until(lambda: "Link status: up" in self("show port info 0"))

    def quit(self):
        """On the model, a leaked object or any other violation shows in the exit status."""
        os.write(self.terminal, b"quit\n")
        text = self.read_until(None)
        assert self.process.wait(TIMEOUT_S) == 0, text

    def kill(self):
        # The model's launcher passes this signal on, and cleans up.
        self.process.terminate()
        # testpmd misses a signal that comes just before it reads its next command.
        os.write(self.terminal, b"\n")
        try:
            self.process.wait(10)
        except subprocess.TimeoutExpired:
            self.process.kill()
        os.close(self.terminal)
