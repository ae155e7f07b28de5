# SPDX-License-Identifier: BSD-3-Clause
"""The bursts take no more instructions than those of DPDK's own driver."""

import subprocess
from pathlib import Path


def test_no_burst_is_dearer_than_upstreams():
    subprocess.run([Path(__file__).with_name("bench")], check=True)
