# SPDX-License-Identifier: BSD-3-Clause
"""A peer that is absent, dead, different or no pingpong at all gets one line that says so."""

import re
import signal
import socket
import time

import pytest
from harness.pingpong import (FOR_EVER, Address, as_gid, complaint, format_address, free_port,
                              greet, verified, wait_for_exchanges)


@pytest.mark.parametrize("flag, values, what", [("-s", (64, 65), "sizes"),
                                                ("-m", (512, 2048), "MTUs"),
                                                ("-n", (10, 11), "numbers of exchanges")])
def test_unequal_terms_are_named_at_both_ends(pair, flag, values, what):
    ends = pair(server=[flag, values[0]], client=[flag, values[1]])
    for end, (here, there) in zip(ends, [values, values[::-1]]):
        assert complaint(end).endswith(f"the {what} differ, {here} here and {there} at the peer: "
                                       f"give both ends the same {flag}")


def test_gids_of_two_families_are_named_at_both_ends(pair):
    for end in pair(server=["-g", 0], client=["-g", 1]):
        assert "choose GIDs of one IP version" in complaint(end, 2)


@pytest.mark.parametrize("index", [0, 1])
def test_a_client_follows_the_gid_of_the_server(pair, index):
    for end in pair("-c", "--json", server=["-g", index]):
        verified(end)


def test_drops_at_one_end_explain_the_silence_at_the_other(pair):
    server, client = pair("-u", 14, client=["-d", "shm,corrupt=1"])
    assert re.search(r"the peer stopped: retry exceeded.*counted drop_\w+: \d", complaint(server))
    assert "UDP" not in complaint(client)


def test_a_connection_that_says_nothing_does_not_end_the_server(local, port):
    server = local.pingpong("--json", "-c", "-p", port).wait_listening()
    socket.create_connection(("127.0.0.1", port)).close()
    verified(local.pingpong("--json", "-p", port, "localhost"))
    verified(server)


def test_ends_on_two_shm_networks_do_not_meet(pair):
    for end in pair("-u", 14, server=["-d", "shm:one"], client=["-d", "shm:other"]):
        # By chance the peer's slot may be the one that this end has on its own network.
        assert re.search("retry exceeded: no (process on this shm|packet at all)", complaint(end))


@pytest.mark.parametrize("victim", [0, 1], ids=["server", "client"])
@pytest.mark.parametrize("flags", [[], ["-e"]], ids=["polling", "sleeping"])
def test_a_killed_peer_is_noticed(pair, victim, flags):
    ends = [end.wait_for_output("remote address") for end in pair("-n", FOR_EVER, *flags)]
    ends[victim].signal(signal.SIGKILL)
    assert "the peer has gone" in complaint(ends[1 - victim])


def test_waits_for_a_peer_that_never_answers_end(local, pair):
    """In one test, so that their seconds pass together."""
    with socket.create_server(("127.0.0.1", 0)) as mute:
        taken = mute.getsockname()[1]
        expected = {
            local.pingpong("-p", free_port(), "localhost"): "refused.*start the server first",
            local.pingpong("-p", taken, "127.0.0.1"): "gave no answer.*check what listens there",
            local.pingpong("-p", taken): f"cannot listen on TCP port {taken}.*another with -p",
        }

        stopped, client = pair("-e", "-n", FOR_EVER)
        stopped.wait_for_output("remote address")
        wait_for_exchanges([stopped, client])
        stopped.signal(signal.SIGSTOP)

        port = free_port()
        server = local.pingpong("-e", "-p", port).wait_listening()
        with socket.create_connection(("127.0.0.1", port)) as connection:
            greet(connection, Address(1 << 20, 0, as_gid("127.0.0.1")))
        expected[server] = "no packet came for 10 seconds: the peer has stopped"

        for process, pattern in expected.items():
            assert re.search(pattern, complaint(process))
        # A peer on this host that is only stopped is waited for, beyond all those limits.
        time.sleep(1)
        stopped.signal(signal.SIGCONT)
        wait_for_exchanges([stopped, client])


def test_a_client_waits_for_a_late_server(local, port):
    client = local.pingpong("--json", "-c", "-p", port, "--eal=--no-huge", "localhost")
    client.wait_for_output("without hugepages")
    verified(local.pingpong("--json", "-p", port))
    verified(client)


@pytest.mark.parametrize("greeting, pattern", {
    b"0000:00": "the peer has gone",
    b"GET / HTTP/1.1\r\n" * 4: "no pingpong address.*check -p",
    format_address(Address(5, 5, as_gid("::"))): "no GID: give ibv_rc_pingpong -g",
    format_address(Address(5, 5, as_gid("ff02::1"))): "not a unicast address",
    format_address(Address(5, 5, as_gid("198.18.0.2"))): "shm does not reach 198.18.0.2.*interface",
}.items(), ids=["half", "http", "no-gid", "multicast", "another-machine"])
def test_a_wrong_greeting_is_explained(local, port, greeting, pattern):
    server = local.pingpong("-p", port).wait_listening()
    with socket.create_connection(("127.0.0.1", port)) as connection:
        connection.sendall(greeting)
    assert re.search(pattern, complaint(server, None))
    assert server.finish(None).status in (1, 2)
