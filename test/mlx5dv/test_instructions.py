# SPDX-License-Identifier: BSD-3-Clause
"""The bursts stay within their share of the instructions that DPDK's own driver takes."""

import subprocess
from pathlib import Path


def test_each_burst_is_within_its_bound():
    subprocess.run([Path(__file__).with_name("bench")], check=True)
