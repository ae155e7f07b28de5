# SPDX-License-Identifier: BSD-3-Clause
"""Linux hosts on TAP ports, joined by net_rove; and the link beneath it."""

import random
import socket
from concurrent.futures import ThreadPoolExecutor

from forwarder import EXPERIMENTAL, frame
from harness.network import address
from harness.process import wait_until

TAP = "net_tap0,iface=tap0"
OVERLAY = 1


def join(host, number, forwarder):
    host.add_addresses("tap0", number, OVERLAY)
    forwarder("start")
    forwarder.wait_link()


def ping(host, family, number):
    host.run("ping", "-c2", "-i0.01", "-w30", "-s1452", "-Mdo", address(family, number, OVERLAY))


def test_ping_and_tcp_cross_a_lossy_connection_over_another_port(network, testpmd):
    hosts, ends = [network.namespace(), network.namespace()], []
    for number, host in enumerate(hosts, 1):
        network.plug_port(host, "eth0")
        host.sysctl("net.ipv6.conf.default.disable_ipv6=0")
        arguments = f"port=net_af_packet0,ip=198.18.0.{number}/24,loss=1%,timeout=13"
        ends.append(testpmd(host, arguments + ",peer=198.18.0.1" * (number == 2),
                            before="net_af_packet0,iface=eth0", after=TAP))
    for number, (host, end) in enumerate(zip(hosts, ends), 1):
        join(host, number, end)
    ping(hosts[0], "ipv4", 2)
    ping(hosts[1], "ipv6", 1)

    data, server = random.randbytes(1 << 20), (address("ipv4", 1, OVERLAY), 5001)
    listener, client = hosts[0].socket(), hosts[1].socket()
    listener.bind(server)
    listener.listen()
    client.connect(server)
    with listener.accept()[0] as accepted, ThreadPoolExecutor(1) as thread:
        accepted.settimeout(client.gettimeout())
        thread.submit(client.sendall, data)
        assert accepted.makefile("rb").read(len(data)) == data
    assert ends[1].count("rdma_retransmits") > 0
    for end in ends:
        end.quit()


class Station:
    """Sends and receives raw frames on a host's TAP port."""

    def __init__(self, host):
        self.socket = host.socket(socket.AF_PACKET, socket.SOCK_RAW)
        self.socket.bind(("tap0", EXPERIMENTAL))

    def send(self, *arguments):
        sent = frame(*arguments)
        self.socket.send(sent)
        return sent

    def receive(self):
        return self.socket.recv(2048)


def test_three_peers_talk_in_datagram_mode(network, testpmd):
    network.mtu = 1500
    hosts = [network.host(number) for number in (1, 2, 3)]
    ends = [testpmd(host, "device=eth0,mode=datagram" + ",age=2" * (host is hosts[0]), after=TAP)
            for host in hosts]
    for number, (host, end) in enumerate(zip(hosts, ends), 1):
        join(host, number, end)
    for number, host in enumerate(hosts, 1):
        ping(host, "ipv4", number % 3 + 1)
    ping(hosts[0], "ipv6", 3)

    # Each station's next frame is known, so a stray copy or an echo would show.
    one, two, three = map(Station, hosts)
    a, b, c, everyone = "02000000000a", "02000000000b", "02000000000c", "ff" * 6
    for to in (everyone, "01005e000001", b):
        sent = one.send(to, a, 1514)
        assert two.receive() == three.receive() == sent
    sent = two.send(a, b, 1514)
    assert one.receive() == sent
    sent = one.send(everyone, a)
    assert two.receive() == three.receive() == sent
    # The address moves to the third host.
    sent = three.send(everyone, a)
    assert one.receive() == two.receive() == sent
    sent = two.send(a, b)
    assert three.receive() == sent
    sent = three.send(everyone, c)
    assert one.receive() == two.receive() == sent

    def is_flooded():
        before = ends[0].count("tx_flooded_packets")
        assert one.send(c, a) == three.receive()
        return ends[0].count("tx_flooded_packets") > before

    wait_until(is_flooded, "a silent address to be forgotten")
    for end in ends:
        end.quit()


def test_a_lost_fragment_costs_only_its_frame(local, testpmd):
    arguments = "mode=datagram,group=ff15::1,mtu=1100"
    receiver, sender = testpmd(local, arguments), testpmd(local, arguments + ",loss=10%,seed=1")
    receiver("set fwd rxonly", "start")
    sender("set fwd rxonly", "set txpkts 1500", "start tx_first 4")
    sender.wait_count("tx_good_packets", 128)
    receiver.wait_count("rx_incomplete_errors", 10)
    receiver.wait_count("rx_good_packets", 64)
    receiver("stop")
    assert receiver.count("rx_good_bytes") == 1500 * receiver.count("rx_good_packets") < 1500 * 128
    assert sender.count("rx_good_packets") == 0
    receiver.quit()
    sender.quit()


def test_link_state_and_speed_follow_the_device(network, testpmd):
    host = network.host(1)
    port = testpmd(host, "device=eth0,mode=datagram")
    port.wait_link()
    assert "Link speed: 10 Gbps" in port.info()
    host.ip("link set eth0 down")
    port.wait_link("down")
    host.ip("link set eth0 up")
    port.wait_link()
    host.ip("link delete eth0")
    port.wait_event("device removal")


def test_ends_with_different_numbers_of_queues_meet_over_an_interface(hosts, testpmd):
    queues = (3, 2)
    ends = [testpmd(host, "device=eth0" + ",peer=198.18.0.1" * (host is hosts[1]),
                    f"--rxq={count}", f"--txq={count}") for host, count in zip(hosts, queues)]
    for end in ends:
        end.wait_link()
        end("set fwd rxonly", "start tx_first")
    for end, peers_queues in zip(ends, reversed(queues)):
        end.wait_count("rx_good_packets", 32 * peers_queues)
        assert end.count("link_connections") >= 2
    for end in ends:
        end.quit()
