# SPDX-License-Identifier: BSD-3-Clause
"""Debian's qperf, fio, rsockets and tgt between two hosts, unmodified."""

import re
from pathlib import Path

import pytest
from harness.network import address
from harness.process import wait_until
from harness.verbs import counters, notices, rove_run, wait_asleep

SERVER = address("ipv4", 1)
# Debian's qperf is built without XRC.
QPERF_TESTS = [
    *(f"{kind}_{test}" for kind in ("rc", "uc", "ud") for test in ("lat", "bw", "bi_bw")),
    *(f"{kind}_rdma_write_{test}" for kind in ("rc", "uc") for test in ("lat", "bw", "poll_lat")),
    "rc_rdma_read_lat", "rc_rdma_read_bw", "rc_compare_swap_mr", "rc_fetch_add_mr",
    "ver_rc_compare_swap", "ver_rc_fetch_add"]


@pytest.fixture
def hosts(network):
    return network.host(1), network.host(2)


def start(host, *command):
    return host.start(*rove_run("-d", "eth0", "--counters", *command))


def succeed(process, packets):
    result = process.finish()
    assert not notices(result) and sum(each["rx_packets"] for each in counters(result)) >= packets
    return result


def test_qperf(hosts):
    """Its tests take a second each, so they run side by side. They give only LIDs."""
    runs = [[test] for test in QPERF_TESTS] + [["-cm1", "rc_lat"]]
    servers = [start(hosts[0], "qperf", "-lp", 19000 + number) for number in range(len(runs))]
    clients = [start(hosts[1], "qperf", "-lp", 19000 + number, "-to", 60, "-t", 1, SERVER, *run)
               for number, run in enumerate(runs) if servers[number].wait_listening()]
    for run, client in zip(runs, clients):
        assert re.search(rf"^{run[-1]}:\n.* = +[0-9.]*[1-9]", succeed(client, 0).out)


def test_a_server_whose_children_open_the_device_gets_no_notice(hosts):
    server = start(hosts[0], "qperf").wait_listening()
    succeed(start(hosts[1], "qperf", "-to", 60, "-t", 1, SERVER, "rc_lat", "quit"), 0)
    assert not notices(server.finish())


@pytest.mark.parametrize("verb", ["write", "read", "send"])
def test_fio(hosts, verb):
    """fio allows no RNR retry, so the queue must hold a receive for every message."""
    job = ["fio", "--name=job", "--thread", "--ioengine=rdma", "--port=8998", "--bs=64k",
           "--size=4m", "--iodepth=64"]
    server = start(hosts[0], *job, "--rw=read").wait_for_output("waiting for connection")
    client = start(hosts[1], *job, "--rw=write", f"--hostname={SERVER}", f"--verb={verb}")
    assert "io=4096KiB" in succeed(client, 1024 if verb == "read" else 1).out
    succeed(server, 1 if verb == "read" else 1024)


def test_a_stream_of_rsockets(hosts):
    command = ["rstream", "-T", "v", "-T", "b", "-S", 65536, "-C", 2, "-I", 10]
    server = wait_asleep(start(hosts[0], *command))
    for end in start(hosts[1], *command, "-s", SERVER), server:
        assert re.search(r"^custom +64k +2 +10 ", succeed(end, 320).out, re.M)


def test_datagrams_of_rsockets(hosts):
    """Each end makes an address handle for itself, from its own LID."""
    server = start(hosts[0], "udpong", "-b", SERVER)
    server.wait_for(lambda: hosts[0].run("ss", "-Hlun", "sport = 7174").out, "its socket")
    client = start(hosts[1], "udpong", "-s", SERVER, "-S", 64, "-C", 100, "-T", "e")
    assert re.search(r"^custom +64 +200 ", succeed(client, 100).out, re.M)


def test_iser_from_libiscsi_to_tgt(hosts, tmp_path):
    target, initiator = "iqn.2001-04.com.example:target", "iqn.2001-04.com.example:initiator"
    disk, socket = tmp_path / "disk", tmp_path / "socket"
    disk.write_bytes(bytes(1 << 20))
    hosts[0].env["TGT_IPC_SOCKET"] = str(socket)
    # libiscsi 1.19 takes new memory to be zeroed, as this makes it.
    hosts[1].env["MALLOC_PERTURB_"] = "255"
    start(hosts[0], "tgtd", "-f", "--iser", "pool_sz_mb=16")
    wait_until(Path(f"{socket}.0").exists, "tgtd's socket")
    for request in (["new", "-m", "target", "-T", target],
                    ["new", "-m", "logicalunit", "--lun", 1, "-b", disk],
                    ["bind", "-m", "target", "-I", "ALL"],
                    ["bind", "-m", "target", "-Q", initiator]):
        hosts[0].run("tgtadm", "--lld", "iser", "--tid", 1, "--op", *request)
    client = start(hosts[1], "iscsi-test-cu", "-i", initiator, "--dataloss", "-t",
                   "SCSI.Write10.Simple", f"iser://{SERVER}/{target}/1")
    assert re.search(r"tests +1 +1 +1 +0 ", succeed(client, 1000).out)
    assert any(disk.read_bytes())
