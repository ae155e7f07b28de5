# SPDX-License-Identifier: BSD-3-Clause
"""Devices that make a DPDK port of their own, which testpmd must leave alone."""

from harness.model import adapter


def test_two_ports_of_one_program_meet_on_loop(local, testpmd):
    port = testpmd(local, "device=loop,mode=datagram", after="net_rove1,device=loop,mode=datagram")
    assert "Number of available ports: 2" in port("show port summary all")
    port("start tx_first")
    port.wait_count("rx_good_packets", 1000)
    port.quit()


def test_frames_cross_the_modelled_adapters_whose_link_the_port_follows(model, testpmd):
    ends = [testpmd(model, f"device={adapter(0)}", on_model=True),
            testpmd(model, f"device={adapter(1)},peer=198.18.0.1", on_model=True)]
    for end in ends:
        end.wait_link()
        end("set fwd rxonly", "start tx_first")
    for end in ends:
        end.wait_count("rx_good_packets", 32)
    assert "Link speed: 100 Gbps" in ends[0].info()
    model.run("hca-model", "set", "mlx5_0", "link=0")
    ends[0].wait_link("down")
    model.run("hca-model", "set", "mlx5_0", "speed=25000", "link=1")
    ends[0].wait_link()
    assert "Link speed: 25 Gbps" in ends[0].info()
    for end in ends:
        end.quit()


def test_queues_have_workers_of_their_own_on_a_dpdk_port(model, testpmd):
    queues = ["--rxq=2", "--txq=2", "--rxd=64"]
    ends = [testpmd(model, f"device={adapter(0)},workers=3", *queues, on_model=True),
            testpmd(model, f"device={adapter(1)},workers=2,peer=198.18.0.1", *queues,
                    on_model=True)]
    for end in ends:
        end.wait_link()
        end("set fwd rxonly", "start tx_first")
    for end in ends:
        end.wait_count("rx_good_packets", 64)
        assert end.count("link_connections") >= 2
    for end in ends:
        end.quit()
