"""rove doctor PEER, and the errors of connections, on paths that are broken in known ways."""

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

    def problem(self, peer=FAR):
        [text] = texts(self.doctor(peer).finish(1), "problem").values()
        return text


@pytest.fixture
def route(network, public_rove):
    return Route(network, public_rove)


def texts(result, status):
    findings = [each for each in result.json["findings"] if each["status"] == status]
    assert all(("remedy" in each) == (status != "ok") for each in findings)
    return {each["check"]: each["text"] for each in findings}


def rules(host, hook, *lines, kind="filter"):
    host.run("nft", f"flush ruleset; table inet test {{ chain test {{ type {kind} hook {hook} "
             f"priority 0; {'; '.join([*lines, '}; }'])}")


def hide_rove(host):
    """Drops path probes by their Q_Key, which leaves what any other RoCE stack answers."""
    rules(host, "input", "udp dport 4791 @th,160,32 0x524f5650 drop")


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


@pytest.mark.parametrize("family", FAMILIES)
def test_nat_is_named_with_the_address_that_it_gives(route, family):
    route.serve()
    rules(route.router, "postrouting", "oif eth1 masquerade", kind="nat")
    text = route.problem(address(family, 2, 1))
    assert text.startswith("NAT") and f"arrived as from {address(family, 254, 1)} port" in text


def test_a_forwarded_port_is_nat_too(route):
    route.serve()
    rules(route.router, "prerouting", f"iif eth0 udp dport 4791 dnat ip to {FAR}", kind="nat")
    text = route.problem(address("ipv4", 254))
    assert text.startswith("NAT") and f"to {FAR}." in text


@pytest.mark.parametrize("place, hook, verdict, words", [
    ("near", "output", "drop", "this host's firewall drops"),
    ("near", "input", "drop", "of this host never comes: a firewall"),
    ("router", "forward", "reject with icmpx admin-prohibited",
     f"a firewall at {address('ipv4', 254)} rejects"),
    ("router", "forward", "drop", "is silent: a firewall drops the port")])
def test_a_firewall_is_named(route, place, hook, verdict, words):
    route.serve()
    rules(getattr(route, place), hook, f"udp dport 4791 {verdict}")
    assert words in route.problem()


def test_dead_peers_and_a_one_way_route_are_told_apart(network, route):
    """The doctors run together, since they mostly wait."""
    one_way = network.host(3, subnet=1)
    one_way.ip(f"route add default via {address('ipv4', 77, 1)}")
    one_way.pingpong("-d", "eth0").wait_listening()
    cases = {FAR: "its program is dead", address("ipv4", 3, 1): "the route is one-way",
             address("ipv4", 9, 1): "cannot reach", address("ipv4", 9): "does not answer ARP",
             address("ipv4", 9, 2): "it has no route"}
    route.router.sysctl("net.ipv4.icmp_ratemask=0")
    for doctor, words in [(route.doctor(peer), words) for peer, words in cases.items()]:
        [text] = texts(doctor.finish(1), "problem").values()
        assert words in text


def test_a_small_mtu_in_the_middle_is_measured_and_its_remedy_works(route):
    route.serve()
    rules(route.router, "forward", "iif eth1 ip length > 1400 drop")
    result = route.doctor().finish(1)
    assert "IP packets of 1400 bytes pass on the way back" in texts(result, "problem")["mtu"]
    [remedy] = [each["remedy"] for each in result.json["findings"] if each["check"] == "mtu"]
    route.near.run(*AS_NOBODY, "sh", "-c", f"{remedy}; {route.rove} doctor {FAR}")
    route.router.ip("link set eth1 mtu 1300")
    assert f"{address('ipv4', 254)} says that its next link has an MTU of 1300" in route.problem()


@pytest.mark.parametrize("pings", [False, True])
def test_another_stack_is_tested_with_connection_requests_and_icmp(route, pings):
    route.serve()
    hide_rove(route.far)
    if pings:
        route.near.sysctl("net.ipv4.ping_group_range=0 65535")
    rules(route.router, "forward", "ip length > 1500 drop", "ip dscp set 0")
    result = route.doctor().finish(1)
    assert "a RoCE stack answers" in texts(result, "ok")["peer"]
    assert texts(result, "problem")["mtu"].endswith("use a path MTU of 1024")
    assert ("becomes 0" if pings else "unknown") in texts(result, "warning")["dscp"]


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


def test_a_connection_through_nat_says_nat_and_points_to_the_doctor(route):
    rules(route.router, "postrouting", "oif eth1 masquerade", kind="nat")
    perf = [ROVE, "perf", "send-lat", "-u", 14, "-d", "eth0"]
    route.far.start(*perf).wait_listening()
    text = complaint(route.near.start(*perf, FAR))
    assert "NAT" in text and f"'rove doctor {FAR}'" in text
