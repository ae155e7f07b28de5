# SPDX-License-Identifier: BSD-3-Clause
"""Two hosts with two ways between them. TCP has a cable of its own, which never fails."""

from .network import FAMILIES, address

CONTROL_SUBNET = 9
# The addresses, the protocol and the ports. Policy 1 would reuse the hash of a socket across veth.
FIVE_TUPLE = 0x37
SERVER = address("ipv4", 1, CONTROL_SUBNET)


def cable(network, subnet, *ends):
    """Each end is a host, the name of its interface, and its number in the subnet or None."""
    (one, name, _), (other, other_name, _) = ends
    one.ip(f"link add {name} mtu {network.mtu} up type veth peer name {other_name} "
           f"mtu {network.mtu} netns {other.name}")
    other.ip(f"link set {other_name} up")
    for host, interface, number in ends:
        if number is not None:
            host.add_addresses(interface, number, subnet)


def host_pair(network):
    hosts = network.namespace(), network.namespace()
    cable(network, CONTROL_SUBNET, (hosts[0], "control", 1), (hosts[1], "control", 2))
    return hosts


def two_ports(network, addressed=True):
    """The server and the client, joined by eth0 in subnet 0 and by eth1 in subnet 1."""
    hosts = host_pair(network)
    for subnet in range(2):
        cable(network, subnet, *((host, f"eth{subnet}", number if addressed else None)
                                 for number, host in enumerate(hosts, 1)))
    return hosts


def two_routes(network):
    """The server, the client and their routers, which spread flows over way0 and way1."""
    hosts, routers = host_pair(network), (network.namespace(), network.namespace())
    for side, (host, router) in enumerate(zip(hosts, routers)):
        router.sysctl("net.ipv4.ip_forward=1", "net.ipv6.conf.all.forwarding=1",
                      *(f"net.{family}.fib_multipath_hash_{setting}" for family in FAMILIES
                        for setting in ("policy=3", f"fields={FIVE_TUPLE}")))
        cable(network, side, (host, "eth0", side + 1), (router, "eth0", 254))
        for family in FAMILIES:
            host.run("ip", "route", "add", "default", "via", address(family, 254, side))
    for way in range(2):
        cable(network, 2 + way, *((router, f"way{way}", side + 1)
                                  for side, router in enumerate(routers)))
    for side, router in enumerate(routers):
        for family in FAMILIES:
            router.run("ip", "route", "add", "default", *(
                word for way in range(2)
                for word in ("nexthop", "via", address(family, 2 - side, 2 + way))))
    return *hosts, routers


def limit(hosts, interfaces, mbit):
    for host in hosts:
        for interface in interfaces:
            host.run("tc", "qdisc", "replace", "dev", interface, "root", "tbf", "rate",
                     f"{mbit}mbit", "burst", "128kb", "limit", "4mb")


def silence(hosts, *interfaces):
    """Drops all that arrives on just these interfaces, which stay up."""
    rules = "".join(f"iifname {interface} drop; " for interface in interfaces)
    for host in hosts:
        host.run("nft", "flush ruleset; table inet silence { chain arriving { "
                 f"type filter hook prerouting priority 0; {rules}}}; }}")


def sent_bytes(host, interface):
    return int(host.run("cat", f"/sys/class/net/{interface}/statistics/tx_bytes").out)
