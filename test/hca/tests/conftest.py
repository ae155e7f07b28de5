# SPDX-License-Identifier: BSD-3-Clause
"""Starts programs on a pair of modelled adapters, and ends them after the test."""

import contextlib
import os
import pathlib
import subprocess
import time

import pytest

RUN = pathlib.Path(__file__).resolve().parent.parent / "run"
TIMEOUT = 60


class Model:
    """Every program that one of these starts sees the same two adapters."""

    def __init__(self, directory):
        self.directory = directory
        self.processes = []
        self.env = dict(os.environ, TMPDIR=str(directory), XDG_RUNTIME_DIR=str(directory),
                        RUNTIME_DIRECTORY=str(directory))

    def run(self, *arguments):
        return subprocess.run([RUN, *arguments], env=self.env, text=True, capture_output=True,
                              timeout=TIMEOUT)

    def shared(self, *arguments):
        return self.run("--share", "test", *arguments)

    def start(self, *arguments, prefix=()):
        log = self.directory / f"log{len(self.processes)}"
        with log.open("w") as output:
            process = subprocess.Popen([*prefix, RUN, "--share", "test", *arguments], env=self.env,
                                       stdin=subprocess.PIPE, stdout=output, stderr=output,
                                       text=True)
        process.log = log
        self.processes.append(process)
        self.wait_until(lambda: list(self.directory.glob("hca-model-*/shared-test")))
        return process

    def start_testpmd(self, adapters, commands, devargs="", eal=(), options=(), run=(), prefix=()):
        """DPDK's own mlx5 PMD."""
        script = self.directory / "commands"
        script.write_text("".join(f"{command}\n" for command in commands))
        devices = [f"-ac6:00.{adapter},driver=mlx5{devargs}" for adapter in adapters]
        cpus = ",".join(map(str, os.sched_getaffinity(0)))
        return self.start(
            "--set", "devx=0", *run, "dpdk-testpmd", "--no-huge", "-m256", "--no-shconf",
            "--no-telemetry", f"--lcores=(0-2)@({cpus})", *devices, *eal, "--", "--interactive",
            "--no-mlockall", "--no-flush-rx", "--total-num-mbufs=8192", f"--cmdline-file={script}",
            *options, prefix=prefix)

    def finish(self, process, last_words=""):
        process.communicate(last_words, timeout=TIMEOUT)
        assert process.returncode == 0
        return process.log.read_text(errors="replace")

    def values(self, adapter):
        lines = self.shared("hca-model", "get", f"mlx5_{adapter}").stdout.split()
        return {name: int(value) for name, value in (line.split("=") for line in lines)}

    def wait_until(self, condition):
        deadline = time.monotonic() + TIMEOUT
        while not condition():
            assert time.monotonic() < deadline
            assert not [process.returncode for process in self.processes if process.poll()]
            time.sleep(0.02)

    def close(self):
        for process in self.processes:
            process.kill()
            process.wait()
            with contextlib.suppress(BrokenPipeError):
                process.stdin.close()
            print(process.log.read_text(errors="replace")[-4000:])


@pytest.fixture
def model(tmp_path_factory):
    model = Model(tmp_path_factory.mktemp("hca"))
    yield model
    model.close()
