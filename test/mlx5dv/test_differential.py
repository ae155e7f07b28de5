# SPDX-License-Identifier: BSD-3-Clause
"""One list of testpmd commands runs on net_mlx5dv, and on DPDK's mlx5 with its default arguments.

After each step of the list, the same frames go from a file out of port 0, over the model's cable,
into port 1 and to a file. The two drivers have to agree on the answer to each command, on the bytes
on the cable, and on the bytes, queue and mbuf fields of each frame received.
"""

import os
import random
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from itertools import dropwhile, takewhile
from typing import NamedTuple

import pytest
from scapy.layers.inet import ICMP, IP, TCP, UDP
from scapy.layers.inet6 import IPv6
from scapy.layers.l2 import ARP, Dot1AD, Dot1Q, Ether
from scapy.layers.vxlan import VXLAN

from cable import NO_FORK_SUPPORT
from harness.dissect import read_pcap, write_pcap
from harness.host import BUILD
from harness.model import RUN
from harness.testpmd import Testpmd, command_line, wait_until

QUEUES = 3  # With a power of two, DPDK's driver shrinks the RSS table to that size.
PAYLOAD_LEN, NAME_LEN = 26, 16
KEY, OTHER_KEY = (random.Random(seed).randbytes(40).hex() for seed in (1, 2))
OWN, OTHER, GROUP = "02:00:00:00:c6:01", "02:00:00:00:00:77", "01:00:5e:00:00:09"
DEVICES = {
    "net_mlx5dv": ["-ac6:00.0,driver=mlx5dv", "-ac6:00.1,driver=mlx5dv"],
    "mlx5_pci": ["-ac6:00.0,driver=mlx5", "-ac6:00.1,driver=mlx5"],
}
# The other lines are the driver's name, and its own limits and offloads.
PORT_INFO = ("MAC address|Link \\w+|Autoneg status|MTU|Promiscuous mode|Allmulticast mode|"
             "Firmware-version|Hash key size in bytes|Redirection table size|"
             "Current number of [RT]X queues")


def ether(to=OWN):
    return Ether(src="02:00:00:00:c6:00", dst=to)


def ipv4(host=1, **fields):
    return IP(src=f"198.18.0.{host}", dst="198.18.1.2", **fields)


def ipv6(host=1):
    return IPv6(src=f"2001:db8::{host}", dst="2001:db8:1::2")


def udp(port=1000, **fields):
    return UDP(sport=port, dport=2000, **fields)


PACKETS = {
    **{f"udp {n}": ether() / ipv4(n) / udp(1000 + n) for n in range(1, 7)},
    "tcp": ether() / ipv4(7) / TCP(sport=1, dport=80),
    "icmp": ether() / ipv4(8) / ICMP(),
    "udp over ipv6": ether() / ipv6(1) / udp(),
    "tcp over ipv6": ether() / ipv6(2) / TCP(sport=1, dport=80),
    "fragment": ether() / ipv4(9, frag=100, proto=17),
    "bad ip checksum": ether() / ipv4(10, chksum=1) / udp(),
    "bad udp checksum": ether() / ipv4(11) / udp(chksum=1),
    "vlan 5": ether() / Dot1Q(vlan=5, prio=3) / ipv4(12) / udp(),
    "vlan 6": ether() / Dot1Q(vlan=6) / ipv4(13) / udp(),
    "service vlan": ether() / Dot1AD(vlan=5) / ipv4(19) / udp(),
    "vxlan": ether() / ipv4(14) / UDP(sport=9, dport=4789, chksum=0) / VXLAN(flags=8, vni=42) /
    ether() / ipv4(15) / udp(),
    "longest": ether() / ipv4(16) / udp() / bytes(1472 - PAYLOAD_LEN),
    "arp": ether("ff:ff:ff:ff:ff:ff") / ARP(hwsrc=OTHER, psrc="198.18.0.1", pdst="198.18.1.2"),
    "multicast": ether(GROUP) / ipv4(17) / udp(),
    "another host's": ether(OTHER) / ipv4(18) / udp(),
}
# A frame ends with its name, which survives every offload.
FRAMES = [bytes(packet / name.encode().rjust(PAYLOAD_LEN)) for name, packet in PACKETS.items()]


def stopped(*commands, key=KEY):
    """Each driver has its own default RSS key, and goes back to it when a port is configured.
    DPDK's driver uses a new key only from the next start."""
    return ["port stop 0", "port stop 1", *commands, "port start 0", "port start 1", "port stop 1",
            f"port config 1 rss-hash-key ipv4 {key}", "port start 1"]


def set_table(entries, queue):
    return "port config 1 rss reta " + ",".join(f"({entry},{queue})" for entry in entries)


def rule(pattern, actions, attributes="ingress", port=1):
    return f"flow create {port} {attributes} pattern {pattern} / end actions {actions} / end"


def rules(*commands):
    return ["flow flush 0", "flow flush 1", *commands]


UDP4 = "eth / ipv4 / udp"
REWRITES = (f"set_mac_src mac_addr {OTHER} / set_ipv4_dst ipv4_addr 198.18.9.9 / "
            "set_tp_dst port 7 / dec_ttl")
# Each step starts from the state that the one before it left.
STEPS = {
    "at first": [*stopped(), "show port info 1", "show port 1 macs", "show port 1 rss-hash key"],
    "statistics": ["show port stats 0", "show port stats 1", "clear port stats 1"],
    "cleared statistics": ["show port stats 1"],
    "not promiscuous": ["set promisc 1 off"],
    "a second address": [f"mac_addr add 1 {OTHER}", "show port 1 macs"],
    "its removal": [f"mac_addr remove 1 {OTHER}", "show port 1 macs"],
    "another first address": [f"mac_addr set 1 {OTHER}", "show port 1 macs"],
    "the old first address": [f"mac_addr set 1 {OWN}"],
    "a multicast address": [f"mcast_addr add 1 {GROUP}", "show port 1 mcast_macs"],
    "no multicast address": [f"mcast_addr remove 1 {GROUP}"],
    "all multicast": ["set allmulti 1 on"],
    "promiscuous": ["set allmulti 1 off", "set promisc 1 on"],
    "a restart": stopped(),
    "a new rss key": [*stopped(key=OTHER_KEY), "show port 1 rss-hash key"],
    "a new rss table": [set_table(range(at, at + 32), queue=1) for at in range(0, 256, 32)],
    "receive checksums": stopped(*(f"port config 1 rx_offload {layer}_cksum on"
                                   for layer in ("ipv4", "udp", "tcp"))),
    "vlan stripping": ["vlan set strip on 1"],
    "no vlan stripping": ["vlan set strip off 1"],
    "a small mtu": stopped("port config mtu 1 1000"),
    "the usual mtu": stopped("port config mtu 1 1500"),
    "a rule for a queue": rules(rule(f"{UDP4} src is 1002", "queue index 2"), "flow list 1"),
    "a mark": rules(rule("eth / ipv4 src spec 198.18.0.4 src prefix 30",
                         "mark id 7 / queue index 1")),
    "a drop": rules(rule("eth / ipv6", "drop")),
    "a counter": rules(rule(UDP4, "count / queue index 2")),
    "its count": ["flow query 1 0 count"],
    "a vlan rule": rules(rule("eth / vlan vid is 5", "queue index 2")),
    "an ethertype rule": rules(rule("eth type is 0x0806", "queue index 2")),
    "a service vlan rule": rules(rule("eth type is 0x88a8", "mark id 4 / queue index 2")),
    # The kernel ranks such a rule behind the promiscuous filter.
    "a multicast rule": rules(rule(f"eth dst is {GROUP}", "mark id 5 / queue index 2")),
    "priorities": rules(rule("eth / ipv4", "queue index 1", "priority 1 ingress"),
                        rule("eth / ipv4 src is 198.18.0.3", "queue index 2")),
    "a destroyed rule": ["flow destroy 1 rule 1", "flow list 1"],
    "an rss rule": rules(rule(UDP4, f"rss types ipv4-udp end key {OTHER_KEY} queues 1 2 end")),
    "a second group": rules(rule("eth / ipv4", "jump group 1"),
                            rule(UDP4, "mark id 9 / queue index 2", "group 1 ingress")),
    "tcp and icmp rules": rules(rule("eth / ipv4 / tcp dst is 80", "mark id 1 / queue index 1"),
                                rule("eth / ipv6 / tcp flags is 2", "mark id 2 / queue index 1"),
                                rule("eth / ipv4 / icmp", "mark id 3 / queue index 1")),
    "rewrites": rules(rule(UDP4, f"{REWRITES} / queue index 0")),
    "rewrites in a group": rules(rule("eth", "jump group 1"),
                                 rule(UDP4, f"{REWRITES} / queue index 0", "group 1 ingress")),
    "rewrites on egress": rules(rule(UDP4, REWRITES, "egress", port=0)),
    "inner rss": rules(rule(f"{UDP4} / vxlan / {UDP4}",
                            f"rss level 2 types ipv4-udp end key {KEY} queues 0 1 2 end")),
    "a vxlan rule": rules(rule(f"{UDP4} / vxlan vni is 42", "queue index 2")),
    "decapsulation": rules(rule(f"{UDP4} / vxlan vni is 42", "vxlan_decap / queue index 2")),
    "an egress drop": rules(rule("eth / ipv6", "drop", "egress", port=0)),
    "encapsulation": rules(
        "set vxlan ip-version ipv4 vni 7 udp-src 50000 udp-dst 4789 ip-src 198.18.2.1 "
        f"ip-dst 198.18.2.2 eth-src {OTHER} eth-dst {OWN}",
        rule("eth / ipv6", "vxlan_encap", "egress", port=0)),
    "bad rules": rules(rule("eth", f"queue index {QUEUES}"), rule("eth", "queue index 0 / drop"),
                       rule("eth / udp / ipv4", "drop"), rule("eth", "jump group 0"),
                       rule("eth", "queue index 0", "egress"),
                       rule("eth", "drop", "ingress egress"), "flow list 1"),
    "isolation": rules("port stop 1", "flow isolate 1 true", "port start 1",
                       rule("eth / ipv6", "queue index 0")),
    "no isolation": rules(*stopped("flow isolate 1 false")),
    "a vlan filter": ["vlan set filter on 1", "rx_vlan add 5 1"],
    "no vlan filter": ["rx_vlan rm 5 1", "vlan set filter off 1"],
    "vlan insertion": stopped("tx_vlan set 0 7", "set fwd mac", f"set eth-peer 0 {OWN}",
                              "port config mtu 0 1600", "port config mtu 1 1600"),
    "no vlan insertion": stopped("tx_vlan reset 0", "set fwd io"),
    "flow control": ["show port 1 flow_ctrl"],
    "transmit checksums": stopped("csum set ip hw 0", "csum set udp hw 0", "csum set tcp hw 0",
                                  "csum mac-swap off 0", "set fwd csum"),
}
FILTER_STEPS = list(takewhile("promiscuous".__ne__, dropwhile("not promiscuous".__ne__, STEPS)))
# Links to the run's directory, and preloads one more library, behind ASan's if that is there.
INSIDE_THE_RUN = 'ln -s "$HCA_MODEL_DIR" "$1"; LD_PRELOAD="$LD_PRELOAD $2"; shift 2; exec "$@"'


class Outcome(NamedTuple):
    answers: list
    on_cable: list
    received: dict  # For each frame's name: its queue and its bytes.
    mbufs: list


def answer(text):
    """What testpmd itself said. The drivers word their errors and their logs differently."""
    if "Caught PMD error" in text:
        return "refused"
    if "Infos for port" in text:
        return re.findall(rf"^\s*(?:{PORT_INFO}):.*", text, re.M)
    lines = [" ".join(line.split()) for line in text.splitlines()[1:-1]]
    return [line for line in lines if line and not re.match(r"\S*mlx5\S*:|[RT]x-pps", line)]


def mbufs(text):
    """The fields that `set verbose 1` prints for the frames of port 1."""
    found = []
    for burst in re.findall(r"port 1/queue \d+: received.*?(?=port \d/queue|\Z)", text, re.S):
        for line, flags in re.findall(r"(src=.*)\n\s*ol_flags: (.*)", burst):
            # The drivers name a tunnel differently, and not on the same occasions.
            line = re.sub(r"(hw ptype: \S+ \S+)( L4_UDP)? TUNNEL_.*?(?= - )", r"\1 L4_UDP", line)
            fields = [field.strip() for field in line.split(" - ")
                      if not field.startswith(("pool=", "VXLAN packet", "Destination UDP port"))]
            fields += sorted(flags.split())
            # DPDK's vector path flags a hash of 0, which the adapter gives when it made none.
            if "RSS hash=0x0" in fields:
                fields = [field for field in fields if "RSS" not in field]
            found.append(fields)
    return sorted(found)


class Run:
    def __init__(self, driver, directory):
        directory.mkdir()
        self.cable, self.model = directory / "cable", directory / "model"
        self.outputs = [directory / f"out{queue}" for queue in range(QUEUES)]
        inputs = [directory / f"in{queue}" for queue in range(QUEUES)]
        for path in inputs:
            write_pcap(path, FRAMES if path == inputs[0] else [])
        eal = [*DEVICES[driver], "--vdev=net_pcap0" + "".join(f",rx_pcap={at}" for at in inputs),
               "--vdev=net_pcap1" + "".join(f",tx_pcap={path}" for path in self.outputs)]
        # With its own RoCE on, the adapter has software steering under every rdma-core.
        self.testpmd = Testpmd([
            RUN, "--profile", "roce-on", "--set", "instant_steering=1", "--capture", self.cable,
            "sh", "-ec", INSIDE_THE_RUN, "sh", self.model, NO_FORK_SUPPORT,
            *command_line(256, 16384, eal, [
                "-i", "--portlist=2,0,1,3", f"--rxq={QUEUES}", f"--txq={QUEUES}",
                "--no-lsc-interrupt", "--disable-link-check", "--rxd=256", "--txd=256"])])
        self.sent = self.on_cable = self.received = 0

    def control(self, *arguments):
        """Much quicker than joining the run through its script."""
        return subprocess.check_output([BUILD / "test/hca/hca-model", *arguments], text=True,
                                       env=os.environ | {"HCA_MODEL_DIR": str(self.model)})

    def counters(self):
        text = self.control("get", "mlx5_0") + self.control("get", "mlx5_1")
        return lambda name: sum(map(int, re.findall(rf"^(?:{name})=(\d+)", text, re.M)))

    def arrivals(self):
        return [(queue, frame) for queue, path in enumerate(self.outputs)
                for frame in read_pcap(path)]

    def all_arrived(self):
        self.log += self.testpmd.read_available()
        count = self.counters()
        lost = count("steering_drops|tx_dropped|rx_to_kernel|rx_oversize|rx_queue_down")
        return (count("rx_packets") + lost == self.sent and
                count("rx_packets") == self.received + len(self.arrivals()))

    def step(self, commands):
        answers = [(command, answer(self.testpmd.ask(command))) for command in commands]
        # A pcap port opens its files anew when it starts.
        self.testpmd("port stop 2", "port stop 3", "port start 2", "port start 3",
                     "clear port stats 2")
        self.sent += len(FRAMES)
        # The frames wait in port 0, so that what testpmd prints of them misses its prompt.
        self.control("set", "mlx5_0", "hold=1")
        self.testpmd("set verbose 0", "start")
        wait_until(lambda: self.testpmd.xstats(2)["rx_good_packets"] == len(FRAMES))
        self.log = self.testpmd("set verbose 1")
        self.control("set", "mlx5_0", "hold=0")
        wait_until(self.all_arrived)
        self.log += self.testpmd("stop")
        on_cable, arrivals = read_pcap(self.cable)[self.on_cable:], self.arrivals()
        self.on_cable += len(on_cable)
        self.received += len(arrivals)
        received = {frame[-NAME_LEN:].decode().strip(): (queue, frame) for queue, frame in arrivals}
        assert len(received) == len(arrivals)
        return Outcome(answers, on_cable, received, mbufs(self.log))


def run_steps(driver, directory):
    run = Run(driver, directory / driver)
    try:
        assert f"Driver name: {driver}\r" in run.testpmd("set verbose 1", "show port info 1")
        outcomes = {name: run.step(commands) for name, commands in STEPS.items()}
        run.testpmd.quit()
    finally:
        run.testpmd.kill()
    return outcomes


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    directory = tmp_path_factory.mktemp("differential")
    with ThreadPoolExecutor() as pool:
        return list(pool.map(lambda driver: run_steps(driver, directory), DEVICES))


def forgets_addresses(outcomes):
    """On a physical function, DPDK 24.11.8 leaves the MAC addresses out when it makes its filters
    anew: mlx5_traffic_enable() asks for a bit that only a virtual function sets."""
    version = subprocess.check_output(["pkg-config", "--modversion", "libdpdk"], text=True)
    return version.startswith("24.11.") and "udp 1" not in outcomes["not promiscuous"].received


@pytest.mark.parametrize("step", STEPS)
def test_both_drivers_agree(outcomes, step):
    ours, theirs = (each[step] for each in outcomes)
    assert ours.received and len(ours.mbufs) == len(ours.received)
    if step in FILTER_STEPS and forgets_addresses(outcomes[1]):
        assert theirs.received.items() <= ours.received.items()
        theirs = theirs._replace(received=ours.received, mbufs=ours.mbufs)
    assert ours == theirs
