# SPDX-License-Identifier: BSD-3-Clause
"""Programs that share no code with the model check it: rdma-core's, perftest's and DPDK's."""

import ipaddress
import random
import re
import struct
import subprocess

import pytest

from harness.dissect import read_pcap, write_pcap
from harness.process import wait_until

MACS = ["02:00:00:00:c6:00", "02:00:00:00:c6:01"]
TCP, UDP = 6, 17
# The key and the hashes of Microsoft's RSS verification suite.
RSS_KEY = "6d5a56da255b0ec24167253d43a38fb0d0ca2bcbae7b30b477cb2da38030f20c6a42b73bbeac01fa"
RSS_IPV4 = dict(source="66.9.149.187", destination="161.142.100.80", ports=(2794, 1766))
RSS_IPV6 = dict(source="3ffe:2501:200:1fff::7", destination="3ffe:2501:200:3::1",
                ports=(2794, 1766))


def frame(payload=bytes(32), source="198.18.0.1", destination="198.18.0.2", ports=(1000, 2000),
          protocol=UDP, vlan=None, fragment=0):
    """Every checksum is wrong."""
    if protocol == TCP:
        l4 = struct.pack("!HHIIBBHHH", *ports, 0, 0, 0x50, 0x10, 100, 1, 0) + payload
    else:
        l4 = struct.pack("!HHHH", *ports, 8 + len(payload), 1) + payload
    if ":" in source:
        l3 = struct.pack("!HIHBB", 0x86dd, 6 << 28, len(l4), protocol, 64)
    else:
        l3 = struct.pack("!HBBHHHBBH", 0x0800, 0x45, 0, 20 + len(l4), 0, fragment, 64, protocol, 1)
    l2 = bytes.fromhex((MACS[1] + MACS[0]).replace(":", ""))
    tag = struct.pack("!HH", 0x8100, vlan) if vlan else b""
    addresses = ipaddress.ip_address(source).packed + ipaddress.ip_address(destination).packed
    return l2 + tag + l3 + addresses + l4


def forward(model, frames, commands=(), mode="io", queues=1, **settings):
    """Has testpmd carry frames from a file to mlx5_0, and from mlx5_1 to a file for each queue."""
    def received():
        return [each for path in outputs for each in read_pcap(path)]

    inputs = [model.directory / f"in{queue}" for queue in range(queues)]
    outputs = [model.directory / f"out{queue}" for queue in range(queues)]
    for path in inputs:
        write_pcap(path, frames if path == inputs[0] else [])
    # An lcore that retries a full transmit ring receives nothing, so the receiver gets its own.
    # With more queues testpmd would mix the two; those tests send less than a ring holds.
    lcores = 2 if queues == 1 else 1
    testpmd = model.start_testpmd(
        [0, 1], [*commands, f"set fwd {mode} retry", "set burst tx delay 100 retry 50000", "start"],
        eal=["--vdev=net_pcap0" + "".join(f",rx_pcap={path}" for path in inputs),
             "--vdev=net_pcap1" + "".join(f",tx_pcap={path}" for path in outputs)],
        options=["--portlist=2,0,1,3", f"--rxq={queues}", f"--txq={queues}",
                 f"--nb-cores={lcores}"], **settings)
    testpmd.wait_for(lambda: len(received()) >= len(frames), "all frames")
    values = model.values(0), model.values(1)
    assert values[0]["tx_packets"] == values[1]["rx_packets"] == len(frames)
    return received(), *values, model.finish(testpmd, "show rxq info 1 0\nquit\n")


def random_frames(count, longest):
    generator = random.Random(1)
    return [frame(generator.randbytes(generator.choice([18, generator.randint(18, longest - 42)])),
                  ports=(number, 2000)) for number in range(count)]


def test_ibv_devinfo_describes_both_adapters(model):
    result = model.run("ibv_devinfo", "-v")
    assert result.status == 0
    assert sorted(re.findall(r"hca_id:\s+(\S+)", result.out)) == ["mlx5_0", "mlx5_1"]
    for line in ["fw_ver: 22.39.1002", "vendor_part_id: 4125", "state: PORT_ACTIVE",
                 "link_layer: Ethernet", "hca_core_clock: 156250kHZ", "gid_tbl_len: 0"]:
        assert " ".join(result.out.split()).count(line) == 2


def test_ibv_devinfo_finds_gids_with_roce_on(model):
    result = model.run("--profile", "roce-on", "ibv_devinfo", "-v", "-d", "mlx5_1")
    assert "fe80::ff:fe00:c601, RoCE v2" in result.out


@pytest.mark.parametrize("size, inline", [(64, 128), (1500, 0)])
def test_raw_ethernet_bw_runs_between_two_processes(model, size, inline):
    def command(adapter, role):
        return ["raw_ethernet_bw", role, "-d", f"mlx5_{adapter}", "-F", "-n", "5000",
                "-s", str(size), "-I", str(inline), "-B", MACS[adapter], "-E", MACS[1 - adapter]]

    def send_until_the_server_has_enough():
        client = model.shared(*command(0, "--client"))
        assert client.status == 0, client.err
        return server.popen.poll() is not None

    model.start("--set", "leak_check=0", "--set", "rx_wait_ms=200", "cat")  # perftest leaks a CQ.
    server = model.start(*command(1, "--server"))
    server.wait_for(lambda: model.values(1)["root_rules"], "its rule")
    wait_until(send_until_the_server_has_enough)
    assert re.search(r"^ *\d+ +5000 ", model.finish(server), re.MULTILINE)
    assert model.values(1)["rx_packets"] >= 5000
    assert bool(model.values(0)["tx_inline_packets"]) == bool(inline)


@pytest.mark.parametrize("devargs, burst, multi_packet, inline, compressed", [
    ("", "Vector", True, False, True),
    (",rx_vec_en=0,txqs_min_inline=0,txq_inline_mpw=128", "Scalar", True, True, True),
    (",rxq_cqe_comp_en=0,txq_mpw_en=0,txqs_min_inline=0", "Vector", False, True, False),
], ids=["vector", "scalar-inline", "uncompressed-single"])
def test_dpdk_mlx5_carries_every_byte(model, devargs, burst, multi_packet, inline, compressed):
    frames = random_frames(8000, 1514)
    received, sender, receiver, log = forward(model, frames, devargs=devargs)
    assert received == frames
    assert f"Burst mode: {burst}" in log
    assert bool(sender["tx_empw_wqes"]) == multi_packet
    assert bool(sender["tx_inline_packets"]) == inline
    assert bool(receiver["rx_compressed"]) == compressed


def test_dpdk_mlx5_falls_back_to_verbs_without_devx(model):
    frames = random_frames(1000, 1514)
    assert forward(model, frames, devargs=",dv_flow_en=0", run=["--set", "devx=0"])[0] == frames


@pytest.mark.parametrize("compressed", [0, 1])
def test_dpdk_mlx5_receives_into_strides(model, compressed):
    frames = random_frames(4000, 1514)
    devargs = (f",rxq_cqe_comp_en={compressed},mprq_en=1,rxqs_min_mprq=1,mprq_log_stride_size=8"
               ",mprq_log_stride_num=6,mprq_max_memcpy_len=2000")
    received, _, receiver, _ = forward(model, frames, devargs=devargs)
    assert received == frames
    assert receiver["rx_fillers"] > 0
    assert bool(receiver["rx_compressed"]) == compressed


def test_dpdk_mlx5_gathers_and_scatters_jumbo_frames(model):
    frames = random_frames(1000, 9000)
    commands = ["port stop all"] + [
        command for port in (0, 1) for command in (
            f"port config {port} rx_offload scatter on",
            f"port config {port} tx_offload mbuf_fast_free off",
            f"port config {port} tx_offload multi_segs on",
            f"port config mtu {port} 9000")] + ["port start all"]
    assert forward(model, frames, commands)[0] == frames


def test_dpdk_mlx5_reads_hashes_types_and_tags_from_completions(model):
    cases = [
        (frame(**RSS_IPV4, protocol=TCP), "hash=0x51ccc178 - RSS queue=0x0", "L3_IPV4", "L4_TCP"),
        (frame(**RSS_IPV4), "hash=0x51ccc178 - RSS queue=0x0", "L3_IPV4", "L4_UDP"),
        (frame(**RSS_IPV4, protocol=253), "hash=0x323e8fc2 - RSS queue=0x0", "L4_NONFRAG"),
        (frame(**RSS_IPV6, protocol=TCP), "hash=0x40207d3d - RSS queue=0x1", "L3_IPV6", "L4_TCP"),
        (frame(**RSS_IPV6, protocol=253), "hash=0x2cc18cd5 - RSS queue=0x1", "L4_NONFRAG"),
        (frame(fragment=100), "L4_FRAG"),
        (frame(vlan=0x123), "VLAN tci=0x123"),
    ]
    commands = ["port stop all", "port config 1 rx_offload vlan_strip on", "port start all",
                "flow create 1 ingress pattern eth / end actions rss types ip tcp udp end "
                f"key {RSS_KEY} queues 0 1 end / end", "set verbose 1"]
    received, _, _, log = forward(model, [case[0] for case in cases], commands, queues=2)
    lines = re.findall(r"RSS hash=.*(?=sw ptype)", log)
    for _, *words in cases:
        assert any(all(word in line for word in words) for line in lines), words
    assert frame() in received


def test_dpdk_mlx5_sees_into_vxlan(model):
    vxlan = struct.pack("!II", 1 << 27, 5 << 8)
    tunnelled = frame(vxlan + frame(**RSS_IPV4, protocol=TCP), ports=(1000, 4789),
                      source="2001:db8::1", destination="2001:db8::2")
    commands = ["flow create 1 ingress pattern eth / ipv6 / udp / vxlan vni is 5 / end actions "
                f"mark id 7 / rss level 2 types ip tcp end key {RSS_KEY} queues 0 1 end / end",
                "set verbose 1"]
    log = forward(model, [tunnelled], commands, queues=2)[-1]
    assert re.search("hash=0x51ccc178 .* ID=0x7 .*L3_IPV6.*INNER_L3_IPV4.*INNER_L4_TCP +- sw", log)


def test_tshark_accepts_the_checksums_that_dpdk_mlx5_offloads(model):
    capture = model.directory / "cable.pcap"
    frames = [frame(bytes(range(length)), protocol=protocol, **addresses) for length in (32, 33)
              for protocol in (TCP, UDP) for addresses in (RSS_IPV4, RSS_IPV6)]
    commands = ["port stop all", *(f"csum set {layer} hw 0" for layer in ("ip", "tcp", "udp")),
                "port start all"]
    forward(model, frames, commands, mode="csum", run=["--capture", capture])
    checks = [f"-o{layer}.check_checksum:TRUE" for layer in ("ip", "tcp", "udp")]
    good = ("(ipv6 || ip.checksum.status == 1) && "
            "(tcp.checksum.status == 1 || udp.checksum.status == 1)")
    result = subprocess.run(["tshark", "-n", "-r", capture, *checks, "-Y", good], text=True,
                            capture_output=True, timeout=60, check=True)
    assert len(result.stdout.splitlines()) == len(frames)
