# SPDX-License-Identifier: BSD-3-Clause
"""Wrong arguments are refused with their cause."""

import pytest

from forwarder import command, preload
from harness.host import ROVE


@pytest.mark.parametrize("arguments, complaint", [
    ("mode=reliable", "mode= is connected or datagram, not 'reliable'"),
    ("peer=239.1.1.1", "peer= needs a host's IP address"),
    ("mode=datagram,group=198.18.0.1", "group= needs a multicast address"),
    ("mode=datagram,peer=127.0.0.1", "peer= needs mode=connected"),
    ("cm_port=65536", "cm_port= has to be a number from 1 to 65535"),
    ("mac=01:00:00:00:00:01", "mac= needs a unicast MAC address"),
    ("device=shm,port=net_null0", "name one device"),
    ("port=net_null0", "put its --vdev before this one"),
    ("peer=127.0.0.1,peer=::1", "peer= is given twice"),
    ("workers=17", "workers= has to be a number from 1 to 16"),
    ("pear=127.0.0.1", "'pear'"),
])
def test_a_wrong_argument_is_named(local, arguments, complaint):
    result = local.run(*command(arguments), status=None)
    assert complaint in result.out + result.err


def test_a_port_that_is_taken_stops_the_start(local, testpmd):
    testpmd(local, "cm_port=9").info()
    result = local.run(*command("cm_port=9"), status=None)
    assert "net_rove0: cannot start: port 9 of shm is taken" in result.out + result.err
    assert "will be retried" not in result.out + result.err


def test_a_rove_program_can_have_the_driver_probed_as_it_starts_the_eal(local):
    """Nothing closes that port, and LeakSanitizer does not look into the EAL's memory."""
    result = local.run("env", f"LD_PRELOAD={preload()}", "ASAN_OPTIONS=detect_leaks=0", ROVE,
                       "pingpong", "-d", "loop", "-n", "10",
                       "--eal", "--vdev=net_rove0 --log-level=bus.vdev:debug")
    assert "iters" in result.out and "probe device net_rove0" in result.out + result.err
