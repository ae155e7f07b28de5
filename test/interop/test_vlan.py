# SPDX-License-Identifier: BSD-3-Clause
"""VLANs, against those of the guest's kernel. The machine's own kernel may have none."""

import re
import shutil

import pytest
from cases import each_family
from harness.network import address, port_device, prefix
from peers import ROVE_PEER, SCENARIOS, VERBS_PEER, finish_peers

VLAN = 5
ROVE_NUMBER, RXE_NUMBER = 1, 2


def add_vlan(ip, parent, number):
    return f"""
        {ip} link set {parent} up
        {ip} link add link {parent} name vlan up type vlan id {VLAN}
        {ip} address add {prefix("ipv4", number, VLAN)} dev vlan
        {ip} address add {prefix("ipv6", number, VLAN)} dev vlan nodad
    """


def wait_for_gids(device):
    """Those of the two addresses, and the link-local one."""
    return f"""
        cd /sys/class/infiniband/{device}/ports/1/gid_attrs/ndevs
        until [ $(grep -sx vlan ? | wc -l) -ge 3 ]; do sleep 0.02; done
    """


def start_verbs_peer(lab, device, family):
    return lab.guest.start(VERBS_PEER, "-d", device, "-a", address(family, RXE_NUMBER, VLAN),
                           *SCENARIOS)


@pytest.fixture
def tagged_guest(lab):
    lab.guest.run("sh", "-ec", add_vlan("ip", "eth0", RXE_NUMBER) + wait_for_gids("rxe0"))
    yield
    lab.guest.run("ip", "link", "delete", "vlan")


@pytest.fixture
def port(lab):
    lab.network.plug_port(lab.host, "port0")
    yield "port0"
    lab.host.ip("link delete port0")


@each_family
def test_a_port_resolves_and_tags(lab, tagged_guest, port, family):
    spec, eal = port_device(port, ROVE_NUMBER, VLAN)
    rove = lab.host.start(ROVE_PEER, "-d", f"{spec},vlan={VLAN}", "-e", eal,
                          "-a", address(family, ROVE_NUMBER, VLAN),
                          "-c", address("ipv4", lab.guest.number), *SCENARIOS)
    assert finish_peers(rove, start_verbs_peer(lab, "rxe0", family))["neighbour_packets"] > 0


@pytest.fixture
def rove_in_guest(lab):
    """The start of a command that runs rove-peer in a namespace of the guest, cabled to rxe1."""
    libraries = re.findall(r"=> (/\S+)", lab.host.run("ldd", ROVE_PEER).out)
    for file in (ROVE_PEER, *libraries):
        shutil.copy(file, lab.share)
    lab.guest.run("sh", "-ec", """
        ip netns add inner
        ip link add near type veth peer name far netns inner
        rdma link add rxe1 type rxe netdev near
    """ + add_vlan("ip", "near", RXE_NUMBER) + add_vlan("ip -n inner", "far", ROVE_NUMBER) +
                  wait_for_gids("rxe1"))
    yield ["ip", "netns", "exec", "inner", "env", "LD_LIBRARY_PATH=/share", "/share/rove-peer"]
    lab.guest.run("sh", "-ec", "rdma link delete rxe1; ip link delete near; ip netns delete inner")


def test_a_kernel_vlan_interface_works_and_so_does_the_oldest_cpu(lab, rove_in_guest):
    verbs = start_verbs_peer(lab, "rxe1", "ipv4")
    rove = lab.guest.start(*rove_in_guest, "-d", "vlan", "-a", address("ipv4", ROVE_NUMBER, VLAN),
                           "-c", address("ipv4", RXE_NUMBER, VLAN), *SCENARIOS)
    finish_peers(rove, verbs)
