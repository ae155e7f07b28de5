# SPDX-License-Identifier: BSD-3-Clause
"""A peer that dies is disconnected, and one that only pauses is not."""

import os
import re
import signal
import time
from contextlib import suppress
from pathlib import Path

import pytest
from harness.host import BUILD, ROVE
from harness.multipath import silence, two_ports
from harness.network import FAMILIES, ROCE_PORT, address, port_device, prefix
from harness.pingpong import FOR_EVER, wait_for_exchanges
from harness.process import wait_until
from harness.verbs import rove_run

PROGRAMS = BUILD / "test/peers"
DEAD = "has ended without disconnecting"
# Longer than the default retries of a connection.
PAUSE_SECONDS = 3
TWO_PROBES_SECONDS = 1.1
TIME_WAIT_SECONDS = 8.5
REQ, MRA, REJ = 0x10, 0x11, 0x12


def native(host, role, device=("eth0", ""), count=1):
    return host.start(PROGRAMS / "native", *device, role, count).wait_for_output("ready")


def connect(server_host, client_host, to, server=("eth0", ""), client=("eth0", ""), count=1):
    ends = native(server_host, "accept", server, count), native(client_host, to, client, count)
    return [end.wait_for_output("established") for end in ends]


def on_port(network, number):
    """A host, and a DPDK port on it for which no kernel answers."""
    host = network.namespace()
    network.plug_port(host, "port0")
    return host, port_device("port0", number)


def kill(*processes):
    for process in processes:
        process.signal(signal.SIGKILL)


def pause(*processes):
    for process in processes:
        process.signal(signal.SIGSTOP)
    time.sleep(PAUSE_SECONDS)
    for process in processes:
        process.signal(signal.SIGCONT)


@pytest.mark.parametrize("device", ["shm", "eth0"])
def test_qps_on_one_host(local, network, device):
    host = network.host(1) if device == "eth0" else local
    host.run("env", f"ROVE_DEVICE={device}", PROGRAMS / "same-host")


def test_idle_connections_outlast_a_pause_and_end_with_a_death(local, network):
    """In one test, so that the seconds pass together. The first of each pair is the victim."""
    hosts = [network.host(number) for number in range(1, 7)]
    shm = ("shm", "")
    pairs = [
        connect(local, local, "127.0.0.1", shm, shm, count=1000),
        connect(hosts[0], hosts[0], address("ipv4", 1))[::-1],
        connect(hosts[1], hosts[2], address("ipv4", 2), count=1000),
        connect(hosts[3], hosts[4], address("ipv6", 4), client=("xdp:eth0", ""))[::-1],
        # The survivor of the third pair keeps the RoCE port of this victim's host open.
        connect(hosts[2], hosts[5], address("ipv4", 3)),
    ]
    victims = [victim for victim, _ in pairs]
    # This one is killed while it is still stopped.
    victims[2].signal(signal.SIGSTOP)
    pause(*victims[:2], *victims[3:])
    for pair in pairs:
        assert all("disconnected" not in end.read("stderr") for end in pair)
    kill(*victims)
    for _, survivor in pairs:
        survivor.wait_for_output(DEAD)
        assert "disconnected" in survivor.read("stderr")


@pytest.mark.parametrize("family", FAMILIES)
def test_a_router_that_rejects_packets_reports_no_death(network, family):
    hosts = network.host(1), network.host(2, subnet=1)
    router = network.router(dict(enumerate(hosts)))
    victim, survivor = connect(*hosts, address(family, 1))
    router.run("nft", "table inet wall { chain passing { type filter hook forward priority 0; "
               f"iifname eth1 udp dport {ROCE_PORT} counter reject; }}; }}")

    def has_rejected_six_probes():
        return int(re.search(r"packets (\d+)", router.run("nft", "list", "ruleset").out)[1]) >= 6

    wait_until(lambda: has_rejected_six_probes() or "disconnected" in survivor.read("stderr"))
    assert "disconnected" not in survivor.read("stderr")
    router.run("nft", "flush ruleset")
    kill(victim)
    survivor.wait_for_output(DEAD)


def test_a_dpdk_port_has_only_silence_to_go_by(network):
    (one, first), (other, second) = on_port(network, 1), on_port(network, 2)
    pairs = [connect(one, network.host(3), address("ipv4", 1), server=first),
             connect(network.host(4), other, address("ipv6", 4), client=second)]
    time.sleep(PAUSE_SECONDS)
    for victim, survivor in pairs:
        assert "disconnected" not in survivor.read("stderr")
        kill(victim)
    for _, survivor in pairs:
        survivor.wait_for_output("has stopped answering")


def test_a_death_is_noticed_through_the_second_port(network):
    hosts, both = two_ports(network), ("eth0+eth1", "")
    hosts[0].run("nft", "table ip watch { chain arriving { type filter hook input priority 0; "
                 f"iifname eth1 udp dport {ROCE_PORT} counter; }}; }}")
    victim, survivor = connect(*hosts, address("ipv4", 1), both, both)
    wait_until(lambda: "packets 0 " not in hosts[0].run("nft", "list", "ruleset").out,
               "a probe of the second port")
    silence(hosts, "eth0")
    kill(victim)
    survivor.wait_for_output(DEAD)


def test_half_open_handshakes_end(local, network):
    shm = ("shm", "")
    network.filter(f"udp dport {ROCE_PORT} @th,352,16 {MRA} counter")
    local_pair = native(local, "ignore", shm), native(local, "127.0.0.1", shm)
    pairs = [(native(network.host(number), "ignore"),
              native(network.host(number + 1), address("ipv4", number))) for number in (1, 3)]
    for server, _ in local_pair, *pairs:
        server.wait_for_output("connect request")
    wait_until(lambda: network.matches()[0] >= 6, "both clients to have an MRA")
    for victim, survivor in local_pair[::-1], pairs[0], pairs[1][::-1]:
        kill(victim)
        survivor.wait_for_output("rejected")
        assert DEAD in survivor.read("stderr")


def test_a_sleeping_end_is_woken_only_a_few_times_a_second(local):
    server, _ = connect(local, local, "::1", ("shm", ""), ("shm", ""), count=10000)

    def sleeps_through_a_second():
        """In the first, the timers of the handshakes are still in the wheel."""
        start, before = time.monotonic(), int(server.status_field("voluntary_ctxt_switches"))
        time.sleep(1)
        sleeps = int(server.status_field("voluntary_ctxt_switches")) - before
        return sleeps < 10 * (time.monotonic() - start)

    wait_until(sleeps_through_a_second, "a quiet second")


def test_our_commands_outlast_the_pause_of_a_remote_peer(network):
    one, other = network.host(1), network.host(2)
    ping = ["pingpong", "-d", "eth0", "-e", "-n", FOR_EVER]
    server = one.start(ROVE, *ping).wait_listening()
    client = other.start(ROVE, *ping, address("ipv4", 1)).wait_for_output("remote address")
    second_server = other.start(ROVE, *ping).wait_listening()
    second_client = one.start(ROVE, *ping, address("ipv4", 2)).wait_for_output("remote address")
    ends = [server, client, second_server, second_client]
    wait_for_exchanges(ends)
    pause(server, second_client)
    wait_for_exchanges(ends)


def test_rove_perf_says_why_its_connection_has_ended(local):
    command = [ROVE, "perf", "send-bw", "-R", "-e", "-s", 777, "--run_infinitely", "-D", 1]
    server = local.start(*command).wait_listening()
    client = local.start(*command, "127.0.0.1")
    client.wait_for(lambda: re.search(r"^ *777 ", client.read("stdout"), re.M), "a result")
    kill(server)
    # Between two periods it waits on its control connection, and not on a QP of the test.
    assert re.search(f"{DEAD}|the peer has gone", client.finish(1).err)


def guardians(host):
    found = []
    for pid in host.run("ip", "netns", "pids", host.name).out.split():
        with suppress(OSError):
            if b"--guardian" in Path(f"/proc/{pid}/cmdline").read_bytes():
                found.append(pid)
    return found


def test_a_disconnect_waits_for_a_program_under_rove_run_until_that_is_killed(network):
    one, other = network.host(1), network.host(2)
    server, start = native(one, "dismiss"), time.monotonic()
    victim = other.start(*rove_run("-d", "eth0", PROGRAMS / "victim", address("ipv4", 1), "pause"))
    server.wait_for_output("established")
    time.sleep(TWO_PROBES_SECONDS)
    ended = "disconnected" in server.read("stderr")
    assert not ended or time.monotonic() - start > TIME_WAIT_SECONDS
    # Only the guardian's DREP can end the wait without an error.
    network.filter("icmp type destination-unreachable drop")
    kill(victim)
    server.wait_for_output("disconnected: no error")


def test_rove_run_disconnects_for_a_program_however_it_ends(network):
    """The filter leaves only the manager's messages, so the server cannot find out by itself."""
    one, other = network.host(1), network.host(2)
    network.filter("icmp type destination-unreachable drop",
                   f"udp dport {ROCE_PORT} @th,160,32 != 0x80010000 drop")
    statuses = {"pause": -signal.SIGKILL, "abort": -signal.SIGABRT, "_exit": 7, "fork": 7,
                "exec": None}
    server = native(one, "accept", count=len(statuses))
    victims = {way: other.start(*rove_run("-d", "eth0", PROGRAMS / "victim", address("ipv4", 1),
                                          way)) for way in statuses}
    try:
        victims["pause"].wait_for_output("connected")
        assert guardians(other)
        os.killpg(victims["pause"].popen.pid, signal.SIGKILL)
        server.wait_for_output("disconnected: no error")
        for way, status in statuses.items():
            if status is not None:
                assert "victim: connected" in victims[way].finish(status).err
        wait_until(lambda: not guardians(other), "the guardians to end")
        assert victims["exec"].running()
    finally:
        with suppress(ProcessLookupError):
            os.killpg(victims["fork"].popen.pid, signal.SIGKILL)


def test_a_program_that_restarts_at_once_waits_for_the_guardian(network):
    """Both need the tunnel's UDP port. The peer is silent, so the guardian owes it a REJ."""
    near, far, inner = network.host(1), network.host(2), 7
    far.ip(f"link add vxlan up type vxlan id 42 remote {address('ipv4', 1)} dstport 4789")
    far.add_addresses("vxlan", 2, inner)
    network.filter(*(f"udp dport 4789 @th,752,16 {attribute} counter" for attribute in (REQ, REJ)))
    command = rove_run("-d", f"eth0,vxlan=42@{address('ipv4', 2)},inner={prefix('ipv4', 1, inner)}",
                       PROGRAMS / "victim", address("ipv4", 2, inner), "pause")
    victim = near.start(*command)
    victim.wait_for(lambda: network.matches()[0] > 0, "a REQ")
    kill(victim)
    wait_until(lambda: network.matches()[1] > 0, "the guardian's first REJ")
    before, restarted = network.matches()[0], near.start(*command)
    restarted.wait_for(lambda: network.matches()[0] > before, "a REQ")
    assert network.matches()[1] == 3
    kill(restarted)
    wait_until(lambda: network.matches()[1] == 6 and not guardians(near), "the guardian to end")
