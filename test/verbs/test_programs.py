# SPDX-License-Identifier: BSD-3-Clause
"""The unmodified programs of rdma-core and perftest, with both ends on one host."""

import re

import pytest
from harness.host import BUILD
from harness.pingpong import free_port
from harness.verbs import (PERFTESTS, counters, has_perftest_row, notices, rove_run, succeed,
                           wait_asleep)

ITERATIONS = 100


def pair(user, *command, over_cm=False):
    server = user.verbs("--counters", *command)
    wait_asleep(server) if over_cm else server.wait_listening()
    return finish(server, user.verbs("--counters", *command, "localhost"))


def finish(server, client):
    results = [succeed(end) for end in (client, server)][::-1]
    for result in results:
        assert counters(result)[0]["rx_packets"] > 0 and not notices(result)
    return results


def test_ibv_devices_lists_rove0(user):
    result = user.verbs("ibv_devices").finish()
    assert re.search(r"^\s+rove0\s+(?!0{16})[0-9a-f]{16}$", result.out, re.M) and not result.err


def test_ibv_devinfo_shows_an_active_roce_port(user):
    text = user.verbs("ibv_devinfo", "-v", "-d", "rove0").finish().out
    for line in (r"state:\s+PORT_ACTIVE", r"link_layer:\s+Ethernet", r"active_mtu:\s+4096",
                 r"GID\[ +0\]:\s+::ffff:127.0.0.1, RoCE v2", r"ODP_SUPPORT_IMPLICIT"):
        assert re.search(line, text), line


def test_ibv_asyncwatch_sleeps_on_a_descriptor(user):
    wait_asleep(user.verbs("ibv_asyncwatch").wait_for_output("rove0: async event FD"))


@pytest.mark.parametrize("command", [
    "ibv_rc_pingpong", "ibv_rc_pingpong -e", "ibv_rc_pingpong -o", "ibv_rc_pingpong -O",
    "ibv_rc_pingpong -o -P", "ibv_rc_pingpong -t", "ibv_rc_pingpong -N",
    "ibv_rc_pingpong -s 1000000 -m 4096", "ibv_srq_pingpong", "ibv_srq_pingpong -e",
    "ibv_ud_pingpong", "ibv_ud_pingpong -e", "ibv_uc_pingpong"])
def test_pingpong(user, command):
    for result in pair(user, *command.split(), "-c", "-n", ITERATIONS, "-p", free_port()):
        assert f"{ITERATIONS} iters in" in result.out and "invalid data" not in result.out
        assert "-t" not in command or re.search(r"Average .* cycles = [1-9]", result.out)


@pytest.mark.parametrize("index", [0, 1])
def test_each_gid_index_works(user, index):
    pair(user, "ibv_rc_pingpong", "-g", index, "-n", 10, "-p", free_port())


@pytest.mark.parametrize("command", ["ibv_rc_pingpong -g 3", "ib_send_lat -x 3"])
def test_an_absent_gid_is_refused_with_the_right_ones(user, command):
    result = user.verbs(*command.split(), "-p", (port := free_port()))
    if "-x" in command:  # perftest looks only once it has a client
        result.wait_listening()
        user.verbs(*command.split(), "-p", port, "localhost")
    assert notices(result.finish(1))[0].endswith("rove0 has index 0 for 127.0.0.1, 1 for ::1")


@pytest.mark.parametrize("address", ["127.0.0.1", "::1"])
def test_rping(user, address):
    command = ["--counters", "rping", "-V", "-v", "-C", 10, "-a", address]
    server = wait_asleep(user.verbs(*command, "-s"))
    for result in finish(server, user.verbs(*command, "-c")):
        assert result.out.count("ping data: rdma-ping-") == 10


@pytest.mark.parametrize("command", ["ucmatose", "ucmatose -m", "udaddy"])
def test_twenty_connections(user, command):
    command = ["--counters", *command.split(), "-c", 20]
    server = wait_asleep(user.verbs(*command))
    for result in finish(server, user.verbs(*command, "-s", "127.0.0.1")):
        assert "data transfers complete" in result.out and "return status 0" in result.out


def test_librdmacms_synchronous_calls(user):
    server = wait_asleep(user.verbs("--counters", "rdma_server"))
    for result in finish(server, user.verbs("--counters", "rdma_client")):
        assert "end 0" in result.out


@pytest.mark.parametrize("flags", [[], ["-R"]], ids=["sockets", "rdma_cm"])
@pytest.mark.parametrize("program", PERFTESTS)
def test_perftest(user, program, flags):
    size = 8 if "atomic" in program else 4096
    sized = [] if "atomic" in program else ["-s", size]
    _, client = pair(user, program, "-F", "-n", ITERATIONS, "-p", free_port(), *sized, *flags,
                     over_cm=bool(flags))
    assert has_perftest_row(client, size, ITERATIONS)
    assert counters(client)[0]["tx_packets"] >= ITERATIONS


@pytest.mark.parametrize("program", ["ib_send_lat", "ib_write_bw"])
def test_perftest_passes_when_it_fails_to_calibrate_its_clock(local, program):
    """That happens by itself when the machine is busy."""
    preload = f'LD_PRELOAD="$LD_PRELOAD {BUILD}/test/verbs/libunsteady-clock.so" exec "$@"'
    command = rove_run("sh", "-c", preload, "sh", program, "-F", "-n", ITERATIONS, "-s", 64,
                       "-p", free_port())
    server = local.start(*command).wait_listening()
    client = local.run(*command, "localhost")
    server.finish()
    assert "r^2" in client.err and has_perftest_row(client, 64, ITERATIONS)


@pytest.mark.parametrize("flags", [[], ["-e"], ["-o"]], ids=str)
def test_ibv_xsrq_pingpong(user, flags):
    for result in pair(user, "ibv_xsrq_pingpong", "-n", ITERATIONS, "-p", free_port(), *flags):
        assert "success" in result.out


def test_xrc_connects_through_rdma_cm(user):
    flags = ["-c", "x", "-p", free_port()]
    server = wait_asleep(user.verbs("--counters", "rdma_xserver", *flags))
    client = user.verbs("--counters", "rdma_xclient", *flags, "-s", "127.0.0.1")
    assert all("end 0" in result.out for result in finish(server, client))
