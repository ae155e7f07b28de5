# SPDX-License-Identifier: BSD-3-Clause
"""rdma-core's own tests, from Debian's packages. doc/run.md explains each kind of skip."""

import re
from collections import Counter

import pytest
from harness.pyverbs import suite_command, verdicts_of
from harness.verbs import rove_run

PASS_ON_SOFT_ROCE = 97  # of rdma-core 44's tests
CM_TESTS = 10
SKIPS = {
    "another vendor's": r"non (MLX5|EFA) device|not an MLX5 device|PCI device must be passed|"
                        r"Converting timestamp to nanoseconds",
    "a GPU": r"cuda-python|dmabuf is not supported|/dev/dri/",
    "raw packet QPs": r"QP type 8|Raw Packet QP .* not supported|by root on Ethernet",
    "device memory": r"Device memory is not supported",
    "tag matching": r"Extended CQ is not supported",
    "shared contexts": r"Importing a device is not supported",
    "hugepages": r"no huge pages",
    "a full GID table": r"All gid indices populated",
}


@pytest.fixture(scope="module")
def suite():
    with suite_command("rove0") as command:
        yield command


def judge(process):
    verdicts = verdicts_of(process)
    assert [name for name, verdict, _ in verdicts if verdict == "failed"] == []
    assert [(name, reason) for name, verdict, reason in verdicts if verdict == "skipped" and
            not re.search("|".join(SKIPS.values()), reason)] == []
    return Counter(name.split(".")[0] for name, verdict, _ in verdicts if verdict == "passed")


def test_on_shm_as_an_ordinary_user(user, suite):
    passed = judge(user.verbs(*suite))
    assert passed.total() >= PASS_ON_SOFT_ROCE and passed["test_rdmacm"] >= CM_TESTS


def test_addresses_and_connections_on_a_kernel_interface(network, suite):
    passed = judge(network.host(1).start(*rove_run("-d", "eth0", *suite, "test_addr.",
                                                   "test_rdmacm.")))
    assert passed["test_addr"] > 0 and passed["test_rdmacm"] >= CM_TESTS
