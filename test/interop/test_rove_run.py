# SPDX-License-Identifier: BSD-3-Clause
"""The same unmodified program at both ends: one under rove run, and one on Soft-RoCE."""

import pytest
from cases import each_family, each_role
from harness.network import address
from harness.verbs import PERFTESTS, counters, notices, perftest_row, rove_run, wait_asleep

GID = {"ipv4": 1, "ipv6": 2}
ITERATIONS = 20
TCP_LISTENER = "ss -ltn | grep -q 18515"
CM_LISTENER = "rdma res show cm_id | grep -q ' LISTEN '"


def exchange(lab, role, server, client, family="ipv4", over_cm=False):
    """Gives the results of the server and of the client, whose last word is the address."""
    on_rove = rove_run("-d", "eth0", "--counters")
    if role == "server":
        rove = lab.host.start(*on_rove, *server)
        wait_asleep(rove) if over_cm else rove.wait_listening()
        linux = lab.guest.start(*client, address(family, lab.host.number))
    else:
        linux = lab.guest.start(*server)
        lab.guest.run("sh", "-c", f"until {CM_LISTENER if over_cm else TCP_LISTENER}; do :; done")
        rove = lab.host.start(*on_rove, *client, address(family, lab.guest.number))
    ours, theirs = rove.finish(), linux.finish()
    counted, = counters(ours)
    assert counted["rx_packets"] > 0 and counted["drop_bad_icrc"] == 0 and not notices(ours)
    return (ours, theirs) if role == "server" else (theirs, ours)


@each_family
@each_role
def test_ibv_rc_pingpong(lab, role, family):
    # Its own exchange of addresses goes over IPv4 either way.
    command = ["ibv_rc_pingpong", "-g", GID[family], "-c", "-s", 10000, "-n", ITERATIONS]
    for result in exchange(lab, role, command, command):
        assert f"{ITERATIONS} iters in" in result.out and "invalid data" not in result.out


@each_family
@each_role
def test_rping(lab, role, family):
    command = ["rping", "-V", "-v", "-C", ITERATIONS]
    listener = address(family, (lab.host if role == "server" else lab.guest).number)
    for result in exchange(lab, role, [*command, "-s", "-a", listener], [*command, "-c", "-a"],
                           family, over_cm=True):
        assert result.out.count("ping data: rdma-ping-") == ITERATIONS


@pytest.mark.parametrize("program,flags", [*((each, "-x1") for each in PERFTESTS),
                                           ("ib_write_bw", "-R")])
@each_role
def test_perftest(lab, role, program, flags):
    size = 8 if "atomic" in program else 5000
    command = [program, "-F", "-n", ITERATIONS, flags, *([] if size == 8 else ["-s", size])]
    _, client = exchange(lab, role, command, command, over_cm=flags == "-R")
    assert perftest_row(client, size, ITERATIONS)[3] > 0
