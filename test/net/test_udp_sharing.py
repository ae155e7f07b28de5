# SPDX-License-Identifier: BSD-3-Clause
"""The processes of one user share an interface's UDP port, and no other user can."""

import signal
import socket
import struct

import pytest
from ends import each_family, make_end
from frames import SEND_ONLY, Path
from harness.host import AS_NOBODY, ROVE
from harness.network import ROCE_PORT, address
from harness.pingpong import FOR_EVER, Address, as_gid, complaint, greet, verified
from scripted import MESSAGE, PSN, QPN

UDP_SEGMENT = 103
# Tries every way to bind beside another socket, and prints those that work.
INTRUDER = """
import itertools, socket, sys
for to, option in itertools.product(["0.0.0.0", "::", *sys.argv[1:]],
                                    [socket.SO_REUSEPORT, socket.SO_REUSEADDR]):
    s = socket.socket(socket.AF_INET6 if ":" in to else socket.AF_INET, socket.SOCK_DGRAM)
    s.setsockopt(socket.SOL_SOCKET, option, 1)
    s.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b"eth0")
    try:
        s.bind((to, 4791))
        print(to)
    except OSError:
        pass
    s.close()
"""


@pytest.fixture
def ends(network):
    return make_end(network, "kernel", 1), make_end(network, "kernel", 2)


def idle(end, port, options=""):
    """A member that does not poll."""
    process = end.pingpong("-p", port, options=options).wait_listening()
    process.signal(signal.SIGSTOP)
    return process


def wait_for_traffic(host, servers):
    """For more packets than retries alone would bring."""
    def received(server):
        [process] = host.run(ROVE, "stat", "--json", "-p", server.popen.pid).json["processes"]
        return process["devices"][0]["counters"]["rx_packets"]

    for server in servers:
        before = received(server)
        server.wait_for(lambda: received(server) > before + 200, "more packets")


def talk(server, client, port, family, *flags):
    flags = ["--json", "-c", "-e", "-p", port, *flags]
    return [server.pingpong(*flags).wait_listening(),
            client.pingpong(*flags, server.address(family))]


@each_family
def test_the_kernel_steers_each_process_its_own_packets(ends, family):
    idle(ends[0], 1)
    pairs = [talk(*ends, port, family) for port in (2, 3, 4)]
    for process in sum(pairs, []):
        counters = verified(process)["counters"]
        assert counters["relayed_packets"] < 100 and counters["timeouts"] == 0


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGINT])
def test_the_end_of_a_process_disturbs_no_other(ends, ending):
    """Each end moves the last socket to the front, among sockets that nobody reads."""
    members = [idle(ends[0], port) for port in range(1, 7)]
    servers = [talk(*ends, port, "ipv4", "-n", FOR_EVER)[0] for port in (7, 8, 9)]
    wait_for_traffic(ends[0].host, servers)
    for victims in members[:1], members[1:3]:
        for victim in victims:
            victim.signal(ending)
            victim.signal(signal.SIGCONT)
        for victim in victims:
            victim.finish(None)
        wait_for_traffic(ends[0].host, servers)
    # The newcomer's socket takes the index that the last one had.
    members[3].signal(signal.SIGKILL)
    members[3].finish(None)
    idle(ends[0], 10)
    wait_for_traffic(ends[0].host, servers)


def test_a_connection_request_passes_processes_that_do_not_poll(ends):
    def listen(port):
        return ends[0].host.start(ROVE, "cmpost", "-d", "eth0", "-p", port).wait_for_output(
            "Listening")

    idle(ends[0], 1)
    stopped, server = listen(2), listen(3)
    stopped.signal(signal.SIGSTOP)
    ends[1].host.run(ROVE, "cmpost", "-d", "eth0", "-p", 3, ends[0].address("ipv4"))
    server.finish()
    stopped.signal(signal.SIGCONT)


def test_a_bundle_for_two_processes_reaches_both(ends):
    path = Path("00:00:00:00:00:00", "00:00:00:00:00:00", address("ipv4", 2), address("ipv4", 1))
    bundle, far = b"", ends[1].host
    sender, receiver = (far.socket(socket.AF_INET, socket.SOCK_DGRAM) for _ in range(2))
    sender.bind(("", 0xc000))
    receiver.bind(("", ROCE_PORT))
    for index, port in enumerate((1, 2)):
        ends[0].pingpong("-p", port, "-s", len(MESSAGE)).wait_listening()
        connection = far.socket()
        connection.connect((path.destination, port))
        theirs = greet(connection, Address(QPN + index, PSN, as_gid(path.source)))
        bundle += path.roce(SEND_ONLY, theirs.qpn, PSN, MESSAGE, identification=index)[42:]
    sender.sendmsg([bundle], [(socket.SOL_UDP, UDP_SEGMENT, struct.pack("H", len(bundle) // 2))], 0,
                   (path.destination, ROCE_PORT))
    answered = set()
    for _ in range(100):
        answered.add(int.from_bytes(receiver.recv(200)[5:8], "big"))
        if len(answered) == 2:
            break
    assert answered == {QPN, QPN + 1}


@each_family
def test_processes_of_one_host_talk_through_shared_memory(ends, family):
    end = ends[0]
    end.host.run("nft", "table inet wall { chain c { type filter hook output priority 0; "
                 "meta l4proto udp drop; }; }")
    for process in talk(end, end, 1, family, "-s", "1M", "-n", 20):
        assert verified(process, 20)["counters"]["drop_tx_error"] == 0


def test_another_user_can_neither_join_the_port_nor_read_it(ends, public_rove):
    end = ends[0]
    intrude = [*AS_NOBODY, "/usr/bin/python3", "-c", INTRUDER, end.address("ipv4"),
               end.address("ipv6")]
    assert len(end.host.run(*intrude).out.split()) == 8
    idle(end, 1)
    assert end.host.run(*intrude).out == ""
    assert "taken by another user's Rove" in complaint(
        end.host.start(*AS_NOBODY, public_rove, "pingpong", "-d", "eth0"))


def test_another_shm_directory_is_explained(ends, tmp_path):
    idle(ends[0], 1)
    assert "another ROVE_SHM_DIR" in complaint(ends[0].host.start(
        "env", f"ROVE_SHM_DIR={tmp_path}/other", ROVE, "pingpong", "-d", "eth0"))


def test_tunnels_of_several_vnis_share_an_interface(ends):
    """One carries IPv4 and one IPv6, and the first never polls."""
    processes = []
    idle(ends[0], 3, f",vxlan=3@{ends[1].address('ipv4')}")
    for vni in 1, 2:
        flags = ["--json", "-c", "-e", "-n", 100, "-p", vni, "-g", vni]
        server, client = (f",vxlan={vni}@{far.address('ipv4')}" for far in ends[::-1])
        processes += [ends[0].pingpong(*flags, options=server).wait_listening(),
                      ends[1].pingpong(*flags, ends[0].address("ipv4"), options=client)]
    for process in processes:
        assert verified(process, 100)["counters"]["relayed_packets"] < 100
