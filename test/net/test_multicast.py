# SPDX-License-Identifier: BSD-3-Clause
"""Multicast groups, with a snooping Linux bridge and tshark as the judges of IGMP and MLD."""

import re
import signal

import pytest
from ends import PORT_NUMBERS, each_family, each_kind, make_end
from harness.dissect import dissect, well_formed
from harness.host import BUILD
from harness.network import port_device
from harness.process import wait_until

GROUPS = {"ipv4": "233.252.0.1", "ipv6": "ff0e::db8:0:1"}  # those for documentation


class Member:
    def __init__(self, host, spec, eal, family, own="hear-own"):
        self.process = host.start(BUILD / "test/net/member", spec, eal, GROUPS[family], own)
        self.process.wait_for_output("attached")
        [self.qpn] = self.numbers("attached")

    def numbers(self, word):
        return re.findall(rf"{word} (\d+)\n", self.process.read("stdout"))

    def send(self, *listeners):
        self.process.signal(signal.SIGUSR1)
        for listener in listeners:
            listener.process.wait_for_output(f"heard {self.qpn}\n")

    def leave(self):
        """Returns the QPs that it has heard, in order."""
        self.process.signal(signal.SIGTERM)
        self.process.finish()
        return self.numbers("heard")


def join(end, family, own="hear-own", options=""):
    spec, eal = (end.interface, "") if end.kind == "kernel" else port_device(
        end.interface, end.number + PORT_NUMBERS)
    return Member(end.host, spec + options, eal, family, own)


def snoop(network):
    """The switch then asks ten times a second who is in a group, and floods no group."""
    switch = network.switch
    switch.sysctl("net.ipv6.conf.switch.disable_ipv6=0")  # its queries need an address
    switch.ip("address add fe80::ffff/64 dev switch")
    for port in switch.ip("link show master switch"):
        switch.ip(f"link set {port['ifname']} type bridge_slave fastleave on mcast_flood off")
    switch.ip("link set switch type bridge mcast_query_interval 10 "
              "mcast_startup_query_interval 10 mcast_query_response_interval 10",
              "link set switch type bridge mcast_snooping 1 mcast_querier 1")


def member_ports(network, family):
    [table] = network.switch.run("bridge", "-json", "mdb", "show").json
    return [entry["port"] for entry in table["mdb"] if entry["grp"] == GROUPS[family]]


@each_family
@each_kind
def test_a_switch_learns_of_a_member_asks_again_and_sees_it_leave(network, kind, family):
    end = make_end(network, kind, 1)
    snoop(network)
    member = join(end, family)
    # A new member reports twice of its own accord. Any more are answers to queries.
    for _ in range(2 if kind == "port" else 0):
        [port] = wait_until(lambda: member_ports(network, family), "a report")
        network.switch.run("bridge", "mdb", "del", "dev", "switch", "port", port,
                           "grp", GROUPS[family])
    wait_until(lambda: member_ports(network, family), "a report")
    member.leave()
    wait_until(lambda: not member_ports(network, family), "the switch to forget the member")


def check_who_hears_whom(quiet, other):
    quiet.send(other)
    other.send(quiet, other)
    assert quiet.leave() == [other.qpn]
    assert other.leave() == [quiet.qpn, other.qpn]


@each_family
@pytest.mark.parametrize("kinds", ["port kernel", "kernel port"])
def test_a_sender_hears_itself_once_or_by_choice_never(network, kinds, family):
    ends = [make_end(network, kind, number) for number, kind in enumerate(kinds.split(), 1)]
    check_who_hears_whom(join(ends[0], family, "skip-own"), join(ends[1], family))


@each_family
def test_two_processes_on_one_interface_hear_each_other(network, family):
    end = make_end(network, "kernel", 1)
    check_who_hears_whom(join(end, family, "skip-own"), join(end, family))


def test_two_processes_on_shm_hear_each_other(local):
    check_who_hears_whom(*(Member(local, "shm", "", "ipv4", own)
                           for own in ("skip-own", "hear-own")))


@pytest.mark.parametrize("family, fields, report, leave", [
    ("ipv4", "eth.dst ip.dst ip.ttl ip.opt.ra igmp.maddr igmp.type igmp.checksum.status",
     "01:00:5e:7c:00:01 233.252.0.1 1 0 233.252.0.1 0x16 1",
     "01:00:5e:00:00:02 224.0.0.2 1 0 233.252.0.1 0x17 1"),
    ("ipv6", "eth.dst ipv6.dst ipv6.hlim ipv6.opt.router_alert icmpv6.mld.multicast_address "
     "icmpv6.type icmpv6.checksum.status",
     "33:33:00:00:00:01 ff0e::db8:0:1 1 0 ff0e::db8:0:1 131 1",
     "33:33:00:00:00:02 ff02::2 1 0 ff0e::db8:0:1 132 1"),
], ids=["igmp", "mld"])
def test_tshark_reads_a_ports_report_and_leave(network, family, fields, report, leave, tmp_path):
    capture, fields = tmp_path / "capture", fields.split()
    member = join(make_end(network, "port", 1), family, options=f",capture={capture}")
    member.send(member)
    member.leave()
    well_formed(capture)
    told = [" ".join(frame[name] for name in fields) for frame in dissect(capture, *fields)
            if len(frame) == len(fields) and GROUPS[family] in frame.values()]
    assert told in ([report, leave], [report, report, leave])
