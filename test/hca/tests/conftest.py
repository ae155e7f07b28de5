# SPDX-License-Identifier: BSD-3-Clause
"""Starts programs through the model's launcher, and ends them after the test."""

import subprocess
from contextlib import closing

import pytest

from harness.host import BUILD, Host
from harness.model import RUN
from harness.testpmd import command_line


class Launcher(Host):
    """The programs of start() and shared() see the same two adapters. Each of run() has its own."""

    def __init__(self, directory):
        super().__init__(TMPDIR=str(directory), XDG_RUNTIME_DIR=str(directory),
                         RUNTIME_DIRECTORY=str(directory), ROVE_BUILD=str(BUILD))
        self.directory = directory

    def run(self, *arguments):
        return super().start(RUN, *arguments).finish(None)

    def shared(self, *arguments):
        return self.run("--share", "test", *arguments)

    def start(self, *arguments, prefix=()):
        process = super().start(*prefix, RUN, "--share", "test", *arguments, stdin=subprocess.PIPE)
        return process.wait_for(lambda: list(self.directory.glob("hca-model-*/shared-test")),
                                "its adapters")

    def start_testpmd(self, adapters, commands, devargs="", eal=(), options=(), run=(), prefix=()):
        """DPDK's own mlx5 PMD."""
        script = self.directory / "commands"
        script.write_text("".join(f"{command}\n" for command in commands))
        devices = [f"-ac6:00.{adapter},driver=mlx5{devargs}" for adapter in adapters]
        return self.start("--set", "devx=0", *run, *command_line(256, 8192, [*devices, *eal], [
            "-i", f"--cmdline-file={script}", *options], lcores=3), prefix=prefix)

    def finish(self, process, last_words="", status=0):
        process.popen.stdin.write(last_words.encode())
        process.popen.stdin.close()
        result = process.finish(status)
        return result.out + result.err

    def values(self, adapter):
        lines = self.shared("hca-model", "get", f"mlx5_{adapter}").out.split()
        return {name: int(value) for name, value in (line.split("=") for line in lines)}


@pytest.fixture
def model(tmp_path_factory):
    with closing(Launcher(tmp_path_factory.mktemp("hca"))) as launcher:
        yield launcher
