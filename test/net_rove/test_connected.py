# SPDX-License-Identifier: BSD-3-Clause
"""Connected mode: each frame arrives once and in order, and the port reconnects."""

import re
from concurrent.futures import ThreadPoolExecutor, wait

import pytest

from forwarder import frames
from harness.dissect import read_pcap, write_pcap

JUMBO = ("port stop 0", "port config 0 rx_offload scatter on",
         "port config 0 tx_offload multi_segs on", "port start 0", "port config mtu 0 9000")


class Transfer:
    """A file of frames, which one testpmd plays into net_rove and another records."""

    def __init__(self, directory, sent):
        self.sent = sent
        self.source, self.sink = directory / "sent.pcap", directory / "received.pcap"
        write_pcap(self.source, sent)
        self.player, self.recorder = (f"net_pcap0,rx_pcap={self.source}",
                                      f"net_pcap0,tx_pcap={self.sink}")

    def finish(self, sender, receiver):
        sender.wait_count("tx_good_packets", len(self.sent))
        receiver.wait_count("rx_good_packets", len(self.sent))
        assert sender.count("tx_errors") == receiver.count("rx_errors") == 0
        sender.quit()
        receiver.quit()
        assert read_pcap(self.sink) == self.sent


def test_jumbo_frames_arrive_once_and_in_order_on_a_bad_link(local, testpmd, tmp_path):
    transfer = Transfer(tmp_path, frames(600, longest=9018))
    bad = "mtu=1500,loss=1%,reorder=1%,dup=1%,corrupt=1%,timeout=12"
    receiver = testpmd(local, bad, after=transfer.recorder, lcores=2)
    sender = testpmd(local, f"{bad},peer=::1", "--txd=64", after=transfer.player)
    receiver(*JUMBO, "start")
    sender(*JUMBO, "start")
    sender.wait_count("rdma_retransmits", 1)
    transfer.finish(sender, receiver)


def lossy_pair(local, testpmd):
    receiver = testpmd(local, "loss=1%")
    sender = testpmd(local, "loss=1%,peer=127.0.0.1")
    receiver("set fwd rxonly", "start")
    sender.wait_link()
    return sender, receiver


def test_testpmd_counts_as_many_received_as_sent_at_one_percent_loss(local, testpmd):
    sender, receiver = lossy_pair(local, testpmd)
    sender("set burst 32", "start tx_first 200")
    sender.wait_count("tx_good_packets", 6400)
    receiver.wait_count("rx_good_packets", 6400)
    assert re.search(r"TX-packets: (\d+)", sender("stop"))[1] == "6400"
    assert re.search(r"RX-packets: (\d+)", receiver("stop"))[1] == "6400"
    assert sender.count("rdma_retransmits") > 0


def test_a_port_that_stops_delivers_what_it_has_accepted(local, testpmd):
    sender, receiver = lossy_pair(local, testpmd)
    sender("set fwd txonly", "start")
    receiver.wait_count("rx_good_packets", 1000)
    accepted = int(re.search(r"TX-packets: (\d+)", sender("stop"))[1])
    sender("port stop all")
    assert sender.count("tx_abandoned_errors") == 0
    assert sender.count("tx_good_packets") >= accepted
    receiver.wait_count("rx_good_packets", sender.count("tx_good_packets"))


def stalled_pair(local, testpmd):
    """The sender has accepted 256 frames, of which the receiver has room for 64."""
    receiver = testpmd(local, "device=shm", "--rxd=64")
    sender = testpmd(local, "peer=127.0.0.1,timeout=13")
    sender.wait_link()
    sender("set fwd rxonly", "set burst 32", "start tx_first 8", "stop")
    receiver.wait_count("rdma_tx_rnr_naks", 1)
    return sender, receiver


def test_a_port_that_stops_waits_for_a_peer_that_is_slow_to_read(local, testpmd):
    sender, receiver = stalled_pair(local, testpmd)
    with ThreadPoolExecutor() as pool:
        stopping = pool.submit(sender, "port stop all")
        assert not wait([stopping], timeout=1.5).done
        receiver("set fwd rxonly", "start")
        stopping.result()
    assert (sender.count("tx_good_packets"), sender.count("tx_abandoned_errors")) == (256, 0)
    receiver.wait_count("rx_good_packets", 256)


def test_a_port_that_stops_waits_for_a_path_that_is_down(network, testpmd):
    receiver = testpmd(network.host(1), "device=eth0")
    sender = testpmd(network.host(2), "device=eth0,peer=198.18.0.1,timeout=13")
    receiver("set fwd rxonly", "start")
    sender.wait_link()
    network.filter("udp dport 4791 drop")
    sender("set fwd rxonly", "set burst 32", "start tx_first 2", "stop")
    sender.wait_link("down")
    with ThreadPoolExecutor() as pool:
        stopping = pool.submit(sender, "port stop all")
        assert not wait([stopping], timeout=1.5).done
        network.filter()
        stopping.result()
    assert (sender.count("tx_good_packets"), sender.count("tx_abandoned_errors")) == (64, 0)
    receiver.wait_count("rx_good_packets", 64)


def test_a_port_that_stops_gives_up_on_a_dead_peer(local, testpmd):
    sender, receiver = stalled_pair(local, testpmd)
    receiver.process.kill()
    sender("port stop all")
    assert sender.count("tx_abandoned_errors") >= 256 - 64
    assert sender.count("tx_good_packets") + sender.count("tx_abandoned_errors") == 256


@pytest.mark.parametrize("option, counter", [("--rxd=64", "rdma_tx_rnr_naks"),
                                             ("--rxd=8192", "rx_mbuf_allocation_errors")],
                         ids=["full ring", "empty pool"])
def test_a_stalled_receiver_holds_the_sender_back(local, testpmd, tmp_path, option, counter):
    transfer = Transfer(tmp_path, frames(5000, longest=100))
    receiver = testpmd(local, "device=shm", option, after=transfer.recorder)
    sender = testpmd(local, "peer=127.0.0.1", after=transfer.player)
    sender("start")
    receiver.wait_count(counter, 1)
    sender.wait_count("tx_ring_full", 1)
    assert sender.count("tx_good_packets") < len(transfer.sent)
    receiver("start")
    transfer.finish(sender, receiver)


def test_a_queue_with_rx_drop_en_holds_nobody_back(local, testpmd):
    receiver = testpmd(local, "device=shm", "--rxd=64", "--enable-drop-en")
    sender = testpmd(local, "peer=127.0.0.1")
    sender.wait_link()
    sender("set fwd rxonly", "set burst 32", "start tx_first 8")
    sender.wait_count("tx_good_packets", 256)
    receiver.wait_count("rx_missed_errors", 256 - 32)
    receiver("set fwd rxonly", "start")
    receiver.wait_count("rx_good_packets", 32)
    assert receiver.count("rx_missed_errors") == 256 - 32


def test_frames_whose_acknowledgements_were_lost_are_not_sent_twice(network, testpmd, tmp_path):
    transfer = Transfer(tmp_path, frames(1000))
    receiver = testpmd(network.host(1), "device=eth0", after=transfer.recorder)
    sender = testpmd(network.host(2), "device=eth0,peer=198.18.0.1,timeout=13",
                     after=transfer.player)
    receiver("start")
    sender.wait_link()
    receiver.wait_link()
    network.filter("ip saddr 198.18.0.1 udp dport 4791 drop",
                   "ip saddr 198.18.0.2 udp dport 4791 ip length > 1500 drop")
    sender("start")
    sender.wait_count("link_failures", 1)
    assert 0 < receiver.count("rx_good_packets") < len(transfer.sent)
    network.filter()
    sender.wait_count("link_connections", 2)
    transfer.finish(sender, receiver)


def test_the_link_comes_back_after_either_end_is_killed_or_set_down(local, testpmd):
    roles = ["timeout=13", "timeout=13,peer=127.0.0.1"]
    ends = [testpmd(local, role) for role in roles]
    for victim in (0, 1):
        survivor = ends[1 - victim]
        survivor.wait_link()
        ends[victim].process.kill()
        survivor.wait_link("down")
        ends[victim] = testpmd(local, roles[victim])
        ends[victim].wait_link()
    ends[1].wait_event("link state change")
    ends[0]("set link-down port 0")
    ends[1].wait_event("link state change", 2)
    ends[1].wait_link("down")
    ends[0]("set link-up port 0")
    ends[1].wait_event("link state change", 3)
    ends[1].wait_link()
    for end in ends:
        end("set fwd rxonly", "start tx_first")
    for end in ends:
        end.wait_count("rx_good_packets", 32)
    for end in ends:
        end.quit()


def test_a_second_client_waits_for_the_first_to_leave(local, testpmd):
    server, first = testpmd(local, "cm_port=9"), testpmd(local, "cm_port=9,peer=127.0.0.1")
    first.wait_link()
    second = testpmd(local, "cm_port=9,peer=127.0.0.1")
    second.wait_count("link_failures", 2)
    assert server.count("link_connections") == 1
    first.quit()
    second.wait_link()


def test_frames_beyond_the_mtu_or_for_another_address_are_counted(local, testpmd):
    receiver = testpmd(local, "mac=02:00:00:00:00:09", "--max-pkt-len=1018")
    sender = testpmd(local, "peer=127.0.0.1")
    receiver("set promisc 0 off", "set fwd rxonly", "start")
    sender("set fwd rxonly")
    for size, to, end, counter in [(1600, 9, sender, "tx_bad_length_errors"),
                                   (1019, 9, receiver, "rx_bad_length_errors"),
                                   (1018, 8, receiver, "rx_filtered_packets"),
                                   (1018, 9, receiver, "rx_good_packets")]:
        assert end.count(counter) == 0
        sender(f"set txpkts {size}", f"set eth-peer 0 02:00:00:00:00:0{to}", "start tx_first",
               "stop")
        end.wait_count(counter, 32)
    receiver("clear port xstats 0")
    assert receiver.count("rx_filtered_packets") == receiver.count("rx_good_packets") == 0
    sender.quit()
    receiver.quit()
