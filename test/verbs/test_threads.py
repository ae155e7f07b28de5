# SPDX-License-Identifier: BSD-3-Clause
"""Threads with their own QPs and CQs share no lock, whichever thread has created those."""

import os

import pytest
from harness.host import BUILD
from harness.verbs import counters, notices, rove_run

ROUNDS = 20000
# Each of the four QPs may pass from the thread that creates it to the one that uses it.
SETTING_UP = 8


def run(host, mode, *options):
    result = host.run(*rove_run("--counters", *options, BUILD / "test/verbs/threads", mode, ROUNDS))
    assert not notices(result)
    return counters(result)[0]


@pytest.mark.parametrize("mode,workers", [("own", 2), ("given", 2), ("datagram", 2), ("split", 4)])
def test_no_lock_passes_between_the_threads(local, mode, workers):
    if 2 * os.cpu_count() < workers:
        pytest.skip("too few CPUs for a worker each")
    counted = run(local, mode)
    assert counted["workers"] == workers and counted["lock_user_changes"] <= SETTING_UP


def test_on_an_interface_too(network):
    counted = run(network.host(1), "given", "-d", "eth0")
    assert counted["workers"] == 2 and counted["lock_user_changes"] <= SETTING_UP


def test_a_shared_receive_queue_keeps_its_qps_on_one_worker(local):
    assert run(local, "srq")["workers"] == 1


def test_a_qp_may_have_the_cqs_of_two_workers(local):
    assert run(local, "joined")["workers"] > 1
