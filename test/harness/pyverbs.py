# SPDX-License-Identifier: BSD-3-Clause
"""rdma-core's own tests, from Debian's packages."""

import gzip
import json
import re
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

RUNNER = Path(__file__).parents[1] / "verbs/each_apart.py"
LONGEST_RUN = 500


@contextmanager
def suite_command(device):
    """Debian ships the tests as documentation, and so compresses the longer ones."""
    files = subprocess.check_output(["dpkg-query", "-L", "rdma-core", "python3-pyverbs"], text=True)
    source = Path(re.search(r"^(.*)/run_tests\.py$", files, re.M)[1])
    with tempfile.TemporaryDirectory(prefix="rove-", dir="/tmp") as name:
        directory = Path(shutil.copytree(source, Path(name) / "tests"))
        for file in directory.glob("*.gz"):
            file.with_suffix("").write_bytes(gzip.decompress(file.read_bytes()))
        shutil.copy(RUNNER, name)
        subprocess.run(["chmod", "-R", "a+rX", name], check=True)
        yield ["/usr/bin/python3", "-B", Path(name) / RUNNER.name, directory, "--dev", device]


def verdicts_of(process, status=0):
    """The name, verdict and reason of each test."""
    process.popen.wait(LONGEST_RUN)
    return [json.loads(line) for line in process.finish(status).out.splitlines()]
