"""vxlan= in software, between Rove's links and against Linux's own vxlan device."""

import pytest
from ends import each_family, each_kind, exchange, make_end, start_pair
from harness.network import ROCE_PORT, address, prefix
from harness.pingpong import complaint, verified

INNER = 7  # the subnet


def tunnel(ends, family, vnis=(42, 42), more=""):
    return {f"{role}_options": f",vxlan={vni}@{far.address(family)}{more}"
            for role, vni, far in zip(("server", "client"), vnis, ends[::-1])}


@each_family
def test_nothing_leaves_bare(network, family):
    """Nothing else goes to the port, so the client must make its kernel ask for that."""
    ends = make_end(network, "port", 1), make_end(network, "kernel", 2)
    network.filter("udp dport 4789 counter accept", f"udp dport {ROCE_PORT} counter drop")
    exchange(*ends, family, **tunnel(ends, family))
    wrapped, bare = network.matches()
    assert wrapped >= 1600 and bare == 0


@each_family
def test_af_xdp_takes_the_tunnels_port(network, family):
    ends = make_end(network, "kernel", 1), make_end(network, "kernel", 2)
    ends[0].interface = "xdp:eth0"
    exchange(*ends, family, **tunnel(ends, family))


@each_family
def test_af_xdp_leaves_other_vnis_to_the_kernel(network, family):
    near, far = network.host(1), network.host(2)
    for host, number, other in (near, 1, 2), (far, 2, 1):
        host.ip(f"link add vxlan up type vxlan id 43 remote {address(family, other)} "
                "dstport 4789 dev eth0")
        host.add_addresses("vxlan", number, INNER)
    near.pingpong("-d", f"xdp:eth0,vxlan=42@{address(family, 2)}").wait_listening()
    far.run("ping", "-c", 1, "-w", 30, address("ipv4", 1, INNER))


@each_kind
def test_linux_is_the_far_end(network, kind):
    near, far = make_end(network, kind, 1), network.host(2)
    far.ip(f"link add vxlan up type vxlan id 42 remote {near.address('ipv4')} dstport 4789")
    far.add_addresses("vxlan", 2, INNER)
    options = f",vxlan=42@{address('ipv4', 2)},inner={prefix('ipv6', 1, INNER)}"
    server = near.pingpong("--json", "-c", "-n", 50, options=options).wait_listening()
    far.run("ping", "-c", 1, "-w", 30, address("ipv6", 1, INNER))
    verified(far.pingpong("--json", "-c", "-n", 50, "-d", "vxlan", "-g", 2, address("ipv4", 1)), 50)
    verified(server, 50)


def test_another_vni_is_explained(network):
    ends = make_end(network, "kernel", 1), make_end(network, "kernel", 2)
    _, client = start_pair(*ends, "ipv4", **tunnel(ends, "ipv4", vnis=(42, 43)))
    assert "the same VNI" in complaint(client)


def test_the_tunnel_takes_its_share_of_the_mtu(network):
    ends = make_end(network, "kernel", 1), make_end(network, "kernel", 2)
    _, client = start_pair(*ends, "ipv4", "-m", 4096, **tunnel(ends, "ipv4", more=",mtu=4209"))
    assert "does not fit the Ethernet MTU 4209" in complaint(client, None)
    exchange(*ends, "ipv4", "-m", 4096, **tunnel(ends, "ipv4", more=",mtu=4210"))


@pytest.mark.parametrize("options, words", [
    ("vxlan=42", "42@192.0.2.2"), ("vxlan=16777216@198.18.0.2", "up to 16777215"),
    ("vxlan=42@224.0.0.1", "far end's address"), ("vxlan=42@198.18.0.1", "our own address"),
    ("inner=198.18.7.1/24", "add vxlan=")])
def test_a_wrong_tunnel_is_refused(network, options, words):
    assert words in complaint(network.host(1).pingpong("-d", f"eth0,{options}"), None)
