# SPDX-License-Identifier: BSD-3-Clause
"""The connection manager against Linux's, through the unmodified ucmatose and rping."""

import signal
from functools import partial

import pytest
from cases import await_guest, each_family, each_role
from harness.dissect import well_formed
from harness.host import BUILD, ROVE
from harness.network import address, port_device
from harness.pingpong import complaint

RPING = BUILD / "examples/rping"
PORT_NUMBER = 101
CM_TYPES = {"REQ": "0x0010", "REP": "0x0013", "RTU": "0x0014", "DREQ": "0x0015", "DREP": "0x0016"}


@pytest.fixture(scope="module")
def port_host(booted):
    host = booted.network.namespace()
    booted.network.plug_port(host, "port0")
    return host


@pytest.fixture
def port(lab, port_host):
    """Starts cmpost on a DPDK port on which the kernel keeps silent."""
    def start(*flags):
        spec, eal = port_device("port0", PORT_NUMBER)
        return port_host.start(ROVE, "cmpost", "-d", spec, "--eal", eal, *flags)

    yield start
    port_host.close()


def cmpost(lab, *flags, device="eth0"):
    return lab.host.start(ROVE, "cmpost", "-d", device, *flags)


def rping(lab, *flags):
    return lab.host.start("env", "ROVE_DEVICE=eth0", RPING, *flags)


def start_ends(lab, role, family, *flags, rove=None, number=None, theirs=()):
    """Returns rove cmpost and ucmatose."""
    rove = rove or partial(cmpost, lab)
    ours, guest = address(family, number or lab.host.number), address(family, lab.guest.number)
    if role == "server":
        server = rove("--json", "-w", 30, *flags).wait_for_output("Listening")
        return server, lab.guest.start("ucmatose", "-s", ours, *flags, *theirs)
    server = lab.guest.start("ucmatose", "-b", guest, *flags, *theirs)
    await_guest(lab, "LISTEN")
    return rove("--json", "-w", 30, *flags, guest), server


def finish(rove, upstream, connections):
    report, text = rove.finish().json, upstream.finish().out
    assert (report["connections"], report["messages"]) == (connections, 10 * connections)
    assert report["counters"]["drop_bad_mad"] == report["counters"]["cm_timeouts"] == 0
    assert "data transfers complete" in text and "return status 0" in text
    return report


@each_family
@each_role
def test_ucmatose_with_50_connections(lab, role, family):
    finish(*start_ends(lab, role, family, "-c", 50), 50)


@pytest.fixture
def small_mtu(lab):
    """The most that DPDK's af_packet port carries."""
    lab.guest.run("ip", "link", "set", "eth0", "mtu", 1500)
    yield
    lab.guest.run("ip", "link", "set", "eth0", "mtu", lab.network.mtu)


@pytest.mark.parametrize("role,family", [("client", "ipv4"), ("server", "ipv4"),
                                         ("server", "ipv6")])
def test_ucmatose_finds_a_port_by_roves_own_arp(lab, port, small_mtu, role, family):
    report = finish(*start_ends(lab, role, family, "-c", 5, rove=port, number=PORT_NUMBER), 5)
    assert report["counters"]["neighbour_packets"] > 0


def test_linux_hears_that_its_mtu_is_too_large(lab, port):
    _, client = start_ends(lab, "server", "ipv4", rove=port, number=PORT_NUMBER)
    assert "RDMA_CM_EVENT_REJECTED, error: 26" in client.finish(None).out


@each_role
def test_tshark_reads_every_message(lab, role, tmp_path):
    capture = tmp_path / "cm.pcapng"
    finish(*start_ends(lab, role, "ipv4",
                       rove=partial(cmpost, lab, device=f"eth0,capture={capture}")), 1)
    frames = well_formed(capture, "infiniband.mad.attributeid")
    assert {frame.get("infiniband.mad.attributeid") for frame in frames} >= {*CM_TYPES.values()}


@each_family
def test_rping_verifies_our_server(lab, family):
    ours = address(family, lab.host.number)
    server = rping(lab, "-s", ours).wait_for_output("listening")
    assert lab.guest.run("rping", "-c", "-V", "-v", "-C", 10, "-a", ours).out.count("ping-") == 10
    assert server.finish().out == "10 pings echoed\n"


@each_family
def test_our_client_verifies_rping(lab, family):
    guest = address(family, lab.guest.number)
    server = lab.guest.start("rping", "-s", "-V", "-v", "-a", guest)
    await_guest(lab, "LISTEN")
    assert rping(lab, "-c", guest).finish().out == "10 pings verified\n"
    assert server.finish(None).out.count("from Rove") == 10


@each_family
def test_linux_refuses_a_port_without_a_listener(lab, family):
    assert "nobody listens there" in complaint(cmpost(lab, address(family, lab.guest.number)))


@each_family
def test_rove_refuses_a_port_without_a_listener(lab, family):
    cmpost(lab, "-p", 1).wait_for_output("Listening")
    client = lab.guest.start("ucmatose", "-s", address(family, lab.host.number))
    assert "RDMA_CM_EVENT_REJECTED, error: 8" in client.finish(None).out


def test_a_program_on_linux_rejects(lab):
    lab.guest.start("ucmatose", "-c", 1)
    await_guest(lab, "LISTEN")
    # ucmatose takes no more events once it has its connection, so both requests must come first.
    lab.network.filter("oifname guest udp dport 4791 @th,352,16 0x14 drop")
    client = cmpost(lab, "-c", 2, address("ipv4", lab.guest.number))
    assert "its program refused it" in complaint(client)


@each_family
@each_role
def test_a_killed_linux_peer_disconnects(lab, role, family):
    # The server waits for a second connection, so the first stays.
    ours, theirs = (1, 2) if role == "client" else (2, 1)
    rove, upstream = start_ends(lab, role, family, rove=partial(cmpost, lab, "-c", ours),
                                theirs=["-c", theirs, "-C", 0])
    await_guest(lab, "CONNECT")
    upstream.signal(signal.SIGTERM)
    assert "the peer disconnected early" in rove.finish(1).json["error"]


def test_linux_gets_its_answer_from_the_successor_of_a_killed_rove(lab):
    rove, _ = start_ends(lab, "client", "ipv4", theirs=["-c", 2])
    await_guest(lab, "CONNECT")
    rove.signal(signal.SIGKILL)
    rove.finish(-signal.SIGKILL)
    successor = cmpost(lab, "--json").wait_for_output("Listening")
    lab.guest.close()
    lab.guest.run("sh", "-c", "while rdma res show cm_id | grep -q .; do :; done")
    successor.signal(signal.SIGINT)
    counters = successor.finish(1).counters
    assert counters["drop_cm_unexpected"] == counters["tx_packets"] > 0
