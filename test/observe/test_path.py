"""rove doctor PEER, and the errors of connections, on paths that are broken in known ways."""

import re
import socket

import pytest
from harness.host import AS_NOBODY, ROVE
from harness.network import FAMILIES, ROCE_PORT, address, port_device
from harness.pingpong import complaint

FAR = address("ipv4", 2, 1)


class Route:
    """Two hosts with a router between them. An ordinary user runs the doctor on the near one."""

    def __init__(self, network, rove):
        self.rove = rove
        self.near, self.far = network.host(1), network.host(2, subnet=1)
        self.router = network.router({0: self.near, 1: self.far})

    def serve(self):
        return self.far.pingpong("-d", "eth0").wait_listening()

    def doctor(self, peer=FAR):
        return self.near.start(*AS_NOBODY, self.rove, "doctor", "--json", peer)


@pytest.fixture
def route(network, public_rove):
    return Route(network, public_rove)


def texts(result, status):
    findings = [each for each in result.json["findings"] if each["status"] == status]
    assert all(("remedy" in each) == (status != "ok") for each in findings)
    return {each["check"]: each["text"] for each in findings}


def rules(host, hook, *lines, kind="filter"):
    host.run("nft", f"table inet test {{ chain {hook} {{ type {kind} hook {hook} priority 0; "
             f"{'; '.join([*lines, '}; }'])}")


@pytest.mark.parametrize("family", FAMILIES)
def test_a_good_path_passes_and_lost_packets_and_marks_are_warnings(route, family):
    route.serve()
    peer = address(family, 2, 1)
    good = texts(route.doctor(peer).finish(), "ok")
    assert good["next-hop"].endswith(route.router.mac("eth0")) and good["peer"].startswith("Rove 0")
    assert good["mtu"] == "a path MTU of 4096 passes both ways" and good["loss"].startswith("0 of")
    assert good["dscp"].endswith("survives both ways") and good["ecn"].endswith("both ways")

    ip = "ip" if family == "ipv4" else "ip6"
    no_ecn = "ip ecn set not-ect" if family == "ipv4" else "@nh,0,16 set @nh,0,16 & 0xffcf"
    rules(route.router, "forward", f"iif eth0 {ip} dscp set 8", f"iif eth1 udp dport 4791 {no_ecn}",
          "iif eth0 udp dport 4791 numgen inc mod 20 19 drop")
    worse = texts(route.doctor(peer).finish(), "warning")
    assert worse["dscp"].startswith("DSCP 26 becomes 8 on the way there")
    assert worse["ecn"].startswith("ECN is cleared on the way back")
    assert worse["loss"].startswith("10 of 200")


def far(number, family="ipv4"):
    return address(family, number, 1)


def test_each_fault_of_a_path_is_named(network, route):
    """Each address of the far host has its own fault. The doctors, which mostly wait, overlap."""
    gateway = address("ipv4", 254)
    cases = {
        far(10): f"NAT rewrites .* arrived as from {far(254)} port",
        far(2, "ipv6"): f"NAT rewrites .* arrived as from {far(254, 'ipv6')} port",
        gateway: f"NAT rewrites .* to {gateway} arrived as .* to {FAR}",
        far(11): "this host's firewall drops",
        far(12): "of this host never comes: a firewall",
        far(13): f"a firewall at {gateway} rejects",
        far(14): "is silent: a firewall drops the port",
        far(15): "RoCE stack answers.*use a path MTU of 1024.*DSCP 26 becomes 0",
        far(3): "its program is dead",
        far(4): "the route is one-way",
        far(9): "cannot reach .* the peer is down",
        address("ipv4", 9): "does not answer ARP",
        address("ipv4", 9, 2): "it has no route"}
    route.far.ip(*(f"address add {far(number)}/24 dev eth0" for number in range(10, 16)))
    route.serve()
    for number, back in (3, 254), (4, 77):
        host = network.host(number, subnet=1)
        host.ip(f"route add default via {far(back)}")
    host.pingpong("-d", "eth0").wait_listening()
    for host in route.router, route.far:
        host.sysctl("net.ipv4.icmp_ratemask=0")
    route.near.sysctl("net.ipv4.ping_group_range=65534 65534")

    rules(route.router, "postrouting", f"ip daddr {far(10)} masquerade",
          f"ip6 daddr {far(2, 'ipv6')} udp dport 4791 masquerade", kind="nat")
    rules(route.router, "prerouting", f"ip daddr {gateway} udp dport 4791 dnat ip to {FAR}",
          kind="nat")
    rules(route.near, "output", f"ip daddr {far(11)} udp dport 4791 drop")
    rules(route.near, "input", f"ip saddr {far(12)} udp dport 4791 drop")
    # Without Rove's path probes, which have this Q_Key, the peer is like any other RoCE stack.
    rules(route.router, "forward",
          f"ip daddr {far(13)} udp dport 4791 reject with icmpx admin-prohibited",
          f"ip daddr {far(14)} udp dport 4791 drop",
          f"ip daddr {far(15)} udp dport 4791 @th,160,32 0x524f5650 drop",
          f"ip daddr {far(15)} ip length > 1500 drop", f"ip daddr {far(15)} ip dscp set 0")
    doctors = [(route.doctor(peer), words) for peer, words in cases.items()]
    # This group may not ping.
    doctors.append((route.near.start("setpriv", "--reuid=65534", "--regid=1", "--clear-groups",
                                     route.rove, "doctor", "--json", far(15)),
                    "use a path MTU of 1024.*whether ECN and DSCP survive is unknown"))
    for doctor, words in doctors:
        result = doctor.finish(1)
        assert len(texts(result, "problem")) == 1 and re.search(words, result.err, re.S)


def test_a_small_mtu_in_the_middle_is_measured_and_its_remedy_works(route):
    route.serve()
    rules(route.router, "forward", "iif eth1 ip length > 1400 drop")
    result = route.doctor().finish(1)
    assert "IP packets of 1400 bytes pass on the way back" in texts(result, "problem")["mtu"]
    [remedy] = [each["remedy"] for each in result.json["findings"] if each["check"] == "mtu"]
    route.near.run(*AS_NOBODY, "sh", "-c", f"{remedy}; {route.rove} doctor {FAR}")
    route.router.ip("link set eth1 mtu 1300")
    text = texts(route.doctor().finish(1), "problem")["mtu"]
    assert f"{address('ipv4', 254)} says that its next link has an MTU of 1300" in text


def test_a_port_finds_its_peer_and_names_a_wrong_vlan(network):
    near, far = network.namespace(), network.namespace()
    for host in near, far:
        network.plug_port(host, "wire")
    spec, eal = port_device("wire", 2)
    server = far.pingpong("-d", f"{spec},vlan=5", f"--eal={eal}").wait_listening()

    def doctor(vlan, status):
        spec, eal = port_device("wire", 1)
        return near.run(ROVE, "doctor", "--json", "-d", f"{spec},vlan={vlan}", f"--eal={eal}",
                        address("ipv4", 2), status=status)

    assert texts(doctor(5, 0), "ok")["peer"].startswith("Rove")
    assert "on another VLAN (ours is 6)" in texts(doctor(6, 1), "problem")["next-hop"]
    assert "The frame is from another VLAN" in far.run(ROVE, "stat", "-p", server.popen.pid).out


def test_a_device_that_would_not_open_is_a_problem(hosts, tmp_path):
    def problem(spec):
        result = hosts[0].run("env", f"SYSFS_PATH={tmp_path}", ROVE, "doctor", "--json", "-d", spec,
                              status=1)
        return texts(result, "problem")["open"]

    assert "mtu=9100 is over the 9000 of eth0" in problem("eth0,mtu=9100")
    assert "/no/??" in problem(b"eth0,capture=/no/\xff\xfe".decode(errors="surrogateescape"))
    hosts[0].socket(socket.AF_INET, socket.SOCK_DGRAM).bind(("", ROCE_PORT))
    assert problem("eth0") == "another program holds UDP port 4791"
    (tmp_path / "module/rdma_rxe").mkdir(parents=True)
    assert problem("eth0").startswith("Soft-RoCE holds UDP port 4791")


def test_a_connection_whose_long_packets_vanish_says_mtu(route):
    """Without probes, since a QP whose probes are answered goes on for ten seconds."""
    rules(route.router, "forward", "udp length > 1500 drop")
    perf = [ROVE, "perf", "write-bw", "-a", "-n", 2, "-u", 14, "-d", "eth0,probe=off,gso=off"]
    route.far.start(*perf).wait_listening()
    text = complaint(route.near.start(*perf, FAR))
    assert "with 2048 bytes of payload" in text and "the path's MTU is" in text
    assert f"'rove doctor {FAR}'" in text
