"""xdp:IFNAME on veth, where Rove takes only its own UDP port from the kernel."""

import signal
import socket

import pytest
from ends import End, each_family, exchange, start_pair
from harness.host import AS_NOBODY
from harness.network import DOMAINS, ROCE_PORT, address
from harness.pingpong import complaint, verified

DRIVER_MODE, GENERIC_MODE = 1, 2


def xdp_end(network, number):
    return End(network.host(number), number, 0, "kernel", "xdp:eth0")


def xdp_mode(host):
    return host.ip("link show eth0")[0].get("xdp", {}).get("mode")


@each_family
@pytest.mark.parametrize("mtu, mode", [(2200, DRIVER_MODE), (9000, GENERIC_MODE)])
def test_it_works_in_the_driver_or_else_above_it(network, family, mtu, mode):
    """More frames than there are chunks, against UDP sockets."""
    network.mtu = mtu
    ends = xdp_end(network, 1), End(network.host(2), 2, 0, "kernel")
    server = ends[0].pingpong("-p", 1).wait_listening()
    assert xdp_mode(ends[0].host) == mode
    server.signal(signal.SIGKILL)
    server.finish(None)
    assert xdp_mode(ends[0].host) is None
    assert exchange(*ends, family, "-m", 2048, "-s", 20001)[0]["counters"]["rx_packets"] >= 2000


def test_both_ends_may_sleep_and_send_more_than_the_ring_holds(network):
    ends = xdp_end(network, 1), xdp_end(network, 2)
    for process in start_pair(*ends, "ipv4", "--json", "-c", "-e", "-s", "1M", "-n", 3)[::-1]:
        verified(process, 3)


@each_family
def test_the_kernel_keeps_all_other_traffic(network, family):
    end, other = xdp_end(network, 1), network.host(2)
    end.pingpong().wait_listening()
    receiver, sender = (host.socket(DOMAINS[family], socket.SOCK_DGRAM)
                        for host in (end.host, other))
    receiver.bind(("", ROCE_PORT + 1))
    # Later fragments have the RoCE port's number where a UDP header would be.
    for payload in b"", ROCE_PORT.to_bytes(2, "big") * 10000:
        sender.sendto(payload, (end.address(family), ROCE_PORT + 1))
        assert receiver.recv(65536) == payload


def test_every_receive_queue_is_served(network):
    """The flow's hash picks one of the queues, and each run has a new source port."""
    hosts = network.namespace(), network.namespace()
    queues = "numrxqueues 4 numtxqueues 4"
    hosts[0].ip(f"link add eth0 {queues} type veth peer name eth0 {queues} netns {hosts[1].name}")
    for host in hosts:
        host.ip("link set eth0 up")
    for number, host in enumerate(hosts, 1):
        host.add_addresses("eth0", number)
    for _ in range(3):
        exchange(End(hosts[0], 1, 0, "kernel", "xdp:eth0"), End(hosts[1], 2, 0, "kernel"), "ipv4",
                 "-e", "-s", 64)
    hosts[0].ip("link add many numrxqueues 17 numtxqueues 17 type veth",
                f"address add {address('ipv4', 1, 1)}/24 dev many", "link set many up")
    assert "ethtool -L many" in complaint(hosts[0].pingpong("-d", "xdp:many"), None)


def test_mtu_4096_is_refused_with_the_remedy(network):
    for process in start_pair(xdp_end(network, 1), xdp_end(network, 2), "ipv4", "-m", 4096):
        assert "use 2048, or leave out xdp:" in complaint(process, None)


def test_it_needs_root_and_the_interface_to_itself(network, public_rove):
    end = xdp_end(network, 1)
    nobody = end.host.start(*AS_NOBODY, public_rove, "pingpong", "-d", "xdp:eth0")
    assert "no permission to use AF_XDP" in complaint(nobody)
    for first, second in ("eth0", "xdp:eth0"), ("xdp:eth0", "eth0"):
        server = end.host.pingpong("-d", first).wait_listening()
        assert "leave out xdp:" in complaint(end.host.pingpong("-d", second, "-p", 1))
        server.signal(signal.SIGKILL)
        server.finish(None)
