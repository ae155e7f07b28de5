# SPDX-License-Identifier: BSD-3-Clause
"""Congestion notifications, as scapy writes and reads them, and as tshark reads them."""

from ends import each_family
from frames import icrc
from harness.dissect import well_formed
from scapy.contrib.roce import BTH, CNPPadding, cnp
from scapy.layers.inet import IP, UDP
from scapy.layers.l2 import Ether
from scapy.utils import wrpcap
from scripted import MAX_FRAMES, QPN, ScriptedClient

CNP, ECN_CAPABLE, ECN_MARKED = 0x81, 2, 3


@each_family
def test_a_marked_packet_draws_a_standard_notification(network, family, tmp_path):
    client = ScriptedClient(network, "kernel", family)
    ipv6 = client.path.ipv6
    client.send(client.message(traffic_class=ECN_MARKED))
    frames = (client.wire.recv(9000) for _ in range(MAX_FRAMES))
    frame = next(frame for frame in frames if client.path.opcode_of(frame) == CNP)
    assert client.finish()["tx_cnps"] == 1

    assert frame[15] >> 4 * ipv6 & 3 == ECN_CAPABLE
    assert frame[-4:] == icrc(frame[14:-4]).to_bytes(4, "little")
    packet = Ether(frame)
    assert (packet[BTH].becn, packet[BTH].dqpn, packet[BTH].psn) == (1, QPN, 0)
    assert bytes(packet[CNPPadding]) == bytes(16)
    if not ipv6:  # scapy has no ICRC for IPv6
        packet[UDP].remove_payload()
        assert bytes(packet / cnp(QPN)) == frame
    wrpcap(str(tmp_path / "capture"), [Ether(frame)])
    fields, = well_formed(tmp_path / "capture", "infiniband.bth.opcode")
    assert int(fields["infiniband.bth.opcode"]) == CNP


def test_scapys_notification_cuts_the_rate(network):
    client = ScriptedClient(network, "kernel", "ipv4")
    path = client.path
    client.send(bytes(Ether(src=path.source_mac, dst=path.destination_mac)
                      / IP(src=path.source, dst=path.destination, flags="DF")
                      / UDP(sport=0xc000, dport=4791, chksum=0) / cnp(client.theirs.qpn)))
    counters = client.finish()
    assert counters["rx_cnps"] == counters["rate_cuts"] == 1
