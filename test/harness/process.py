# SPDX-License-Identifier: BSD-3-Clause
"""A program that a test has started, and what it wrote."""

import json
import os
import re
import shlex
import signal
import subprocess
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

# No test measures time. This only ends one that hangs.
TIMEOUT = 60
SANITIZER_REPORT = re.compile(r"ERROR: \w+Sanitizer|: runtime error: ")
TCP_LISTEN = "0A"


def wait_until(condition, what="a condition", timeout=TIMEOUT):
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.005)
    return value


@dataclass
class Result:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def counters(self):
        return self.json["counters"]


class Process:
    """Its output goes to files, so that it never blocks on a pipe."""

    def __init__(self, command, stdin=subprocess.DEVNULL, **options):
        self.command = [str(word) for word in command]
        self.files = {name: tempfile.TemporaryFile("a+b") for name in ("stdout", "stderr")}
        self.popen = subprocess.Popen(self.command, stdin=stdin, start_new_session=True,
                                      **self.files | options)
        self.proc = Path(f"/proc/{self.popen.pid}")

    def __repr__(self):
        return f"$ {shlex.join(self.command)}\n{self.read('stdout')}{self.read('stderr')}"

    def read(self, name):
        fd = self.files[name].fileno()
        return os.pread(fd, os.fstat(fd).st_size, 0).decode(errors="replace")

    def running(self):
        return self.popen.poll() is None

    def signal(self, number):
        self.popen.send_signal(number)

    def status_field(self, name):
        return re.search(rf"^{name}:\s*(\S+)", (self.proc / "status").read_text(), re.M)[1]

    def wait_for(self, condition, what):
        def check():
            running, value = self.running(), condition()
            assert value or running, f"it ended before {what}:\n{self}"
            return value

        wait_until(check, what)
        return self

    def wait_for_output(self, text):
        return self.wait_for(lambda: text in self.read("stdout") + self.read("stderr"), repr(text))

    def wait_listening(self):
        return self.wait_for(self.listens, "its listening socket")

    def listens(self):
        with suppress(OSError):  # descriptors come and go, and so may the process
            ours = {os.readlink(fd) for fd in (self.proc / "fd").iterdir()}
            rows = [line.split() for table in self.proc.glob("net/tcp*")
                    for line in table.read_text().splitlines()]
            return any(row[3] == TCP_LISTEN and f"socket:[{row[9]}]" in ours for row in rows)
        return False

    def finish(self, status=0):
        """Waits for the end, and checks the exit status unless that is given as None."""
        wait_until(lambda: not self.running(), f"the end of {self.command}")
        result = Result(self.popen.returncode, self.read("stdout"), self.read("stderr"))
        assert not SANITIZER_REPORT.search(result.err), str(self)
        assert status in (None, result.status), f"exit status {result.status}:\n{self}"
        return result

    def close(self):
        """Ends its process group, gently at first so that a wrapper can clean up."""
        for number in (signal.SIGTERM, signal.SIGKILL):
            if self.running():
                os.killpg(self.popen.pid, number)
                self.signal(signal.SIGCONT)  # in case it is stopped
                with suppress(subprocess.TimeoutExpired):
                    self.popen.wait(2)
        print(self)  # shown only if the test fails
        for file in self.files.values():
            file.close()
