# SPDX-License-Identifier: BSD-3-Clause
"""Hosts in network namespaces, joined by a switch in another. No route leads out."""

import ctypes
import itertools
import json
import os
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor

from .host import Host
from .process import TIMEOUT, wait_until

CLONE_NEWNET = 0x40000000
ROCE_PORT = 4791
DOMAINS = {"ipv4": socket.AF_INET, "ipv6": socket.AF_INET6}
FAMILIES = tuple(DOMAINS)
serials = itertools.count()


def address(family, number, subnet=0):
    if family == "ipv4":
        return f"198.18.{subnet}.{number}"
    return f"2001:db8:{subnet}::{number}".replace(":0::", "::")


def prefix(family, number, subnet=0):
    return address(family, number, subnet) + ("/24" if family == "ipv4" else "/64")


def port_device(interface, number, subnet=0, driver="net_af_packet"):
    """The spec and the EAL argument for a DPDK port on an interface from plug_port()."""
    ips = "".join(f",ip={prefix(family, number, subnet)}" for family in FAMILIES)
    return f"port:{driver}0{ips}", f"--vdev={driver}0,iface={interface}"


class Namespace(Host):
    def __init__(self):
        self.name = f"rove-{os.getpid()}-{next(serials)}"
        self.sockets = []
        super().__init__(["ip", "netns", "exec", self.name])
        subprocess.run(["ip", "netns", "add", self.name], check=True)
        # Addresses work at once, and the kernel sends no more than it must.
        self.sysctl("net.ipv6.conf.default.accept_dad=0",
                    "net.ipv6.conf.default.router_solicitations=0")
        self.ip("link set lo up")

    def ip(self, *commands):
        """Runs commands of ip(8), and returns their JSON."""
        out = subprocess.run(["ip", "-n", self.name, "-json", "-batch", "-"], check=True, text=True,
                             input="\n".join(commands), stdout=subprocess.PIPE).stdout
        return json.loads(out or "null")

    def sysctl(self, *settings):
        self.run("sysctl", "-qw", *settings)

    def mac(self, interface):
        return self.ip(f"link show {interface}")[0]["address"]

    def add_addresses(self, interface, number, subnet=0):
        self.ip(*(f"address add {prefix(family, number, subnet)} dev {interface}"
                  for family in FAMILIES))
        # The link-local address comes with the carrier, and it moves the other GIDs up.
        wait_until(lambda: self.has_link_local(interface), f"{interface} to come up")

    def has_link_local(self, interface):
        addresses = self.ip(f"address show {interface}")[0]["addr_info"]
        return (any(each["scope"] == "link" for each in addresses) and
                not any(each.get("tentative") for each in addresses))

    def call(self, function, *arguments):
        """Calls it in a thread that is in the namespace."""
        def enter_and_call():
            with open(f"/run/netns/{self.name}") as handle:
                assert ctypes.CDLL(None).setns(handle.fileno(), CLONE_NEWNET) == 0
            return function(*arguments)

        with ThreadPoolExecutor(1) as thread:
            return thread.submit(enter_and_call).result()

    def socket(self, *arguments):
        """A socket stays in the namespace of the thread that made it. delete() closes it."""
        self.sockets.append(self.call(socket.socket, *arguments))
        self.sockets[-1].settimeout(TIMEOUT)
        return self.sockets[-1]

    def delete(self):
        self.close()
        for each in self.sockets:
            each.close()
        subprocess.run(["ip", "netns", "delete", self.name], check=True)


class Network:
    def __init__(self, mtu=9000):
        self.mtu = mtu
        self.namespaces = []
        self.switch = self.namespace()
        # As a switch would, it forwards malformed packets and says nothing itself.
        self.switch.run("sysctl", "-qew", "net.ipv6.conf.default.disable_ipv6=1",
                        "net.bridge.bridge-nf-call-iptables=0",
                        "net.bridge.bridge-nf-call-ip6tables=0")
        self.switch.ip("link add switch up type bridge mcast_snooping 0")

    def namespace(self):
        self.namespaces.append(Namespace())
        return self.namespaces[-1]

    def plug(self, host, interface):
        """Gives the host an interface with no address."""
        far = f"cable{next(serials)}"
        self.switch.ip(f"link add {far} mtu {self.mtu} type veth peer name {interface} "
                       f"mtu {self.mtu} netns {host.name}", f"link set {far} master switch up")
        host.ip(f"link set {interface} up")
        self.wait_forwarding(far)

    def plug_port(self, host, interface):
        """The kernel keeps silent on this one, so any answer there is Rove's."""
        host.sysctl("net.ipv6.conf.default.disable_ipv6=1")
        self.plug(host, interface)
        host.ip(f"link set {interface} arp off")

    def wait_forwarding(self, port):
        def state():
            return json.loads(self.switch.run("bridge", "-json", "link", "show", "dev", port).out)

        wait_until(lambda: state()[0]["state"] == "forwarding", f"the switch's {port}")

    def host(self, number, subnet=0):
        """A host whose eth0 has that number in both families."""
        host = self.namespace()
        self.plug(host, "eth0")
        host.add_addresses("eth0", number, subnet)
        return host

    def router(self, hosts):
        """Joins subnets through host 254 of each. `hosts` maps each to a host that uses it."""
        router = self.namespace()
        router.sysctl("net.ipv4.ip_forward=1", "net.ipv6.conf.all.forwarding=1",
                      "net.ipv4.conf.all.arp_ignore=1")
        for index, (subnet, host) in enumerate(hosts.items()):
            self.plug(router, f"eth{index}")
            router.add_addresses(f"eth{index}", 254, subnet)
            for family in FAMILIES:
                host.run("ip", "route", "replace", "default", "via", address(family, 254, subnet))
        return router

    def filter(self, *rules):
        """Replaces the nftables rules for what the switch forwards."""
        self.switch.run("nft", "flush ruleset; table bridge switch { chain forward { "
                        "type filter hook forward priority 0; " + "; ".join([*rules, "}; }"]))

    def matches(self):
        """The packets that each rule with a counter has counted."""
        ruleset = json.loads(self.switch.run("nft", "--json", "list", "ruleset").out)["nftables"]
        return [part["counter"]["packets"] for item in ruleset if "rule" in item
                for part in item["rule"]["expr"] if "counter" in part]

    def delete(self):
        while self.namespaces:
            self.namespaces.pop().delete()
