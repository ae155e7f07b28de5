# SPDX-License-Identifier: BSD-3-Clause
"""One QP on two routes or two ports between namespaces: its bandwidth, and its pause when a port
fails."""

import contextlib
import os
import statistics
import sys
import tempfile
from functools import partial
from pathlib import Path

from comparison import Baseline, compare
from programs import ROVE, Hosts, output, perf

sys.path.append(str(Path(__file__).parents[1]))
from harness import multipath  # noqa: E402
from harness.network import Network  # noqa: E402

BOTH = "eth0+eth1"
MBIT = 500
SECONDS = 1
# A port fails once it has carried this much.
BYTES_BEFORE = 200000
UCX_EXCHANGES = 50000
LAST_REQUEST_OPCODE = 0x0b


@contextlib.contextmanager
def topology(build):
    network = Network()
    try:
        yield build(network)
    finally:
        with contextlib.redirect_stdout(None):
            network.delete()


def compare_bandwidth(title, hosts, device, one_path, rounds):
    pair = Hosts(*(tuple(host.prefix) for host in hosts), multipath.SERVER)
    for operation in "write", "read":
        run = partial(perf, hosts=pair)
        test = (f"{operation}-bw", "-D", SECONDS)
        compare(f"64 KiB {operation.upper()}, one QP {title} of {MBIT} Mb/s",
                partial(run, device, *test),
                [Baseline("one path", [partial(run, one_path, *test)], "gbit_per_s")], rounds)


def run_through_failure(how, start):
    """`start` starts a command on the server or, given an address, on the client.

    Returns the client's result, and the number of the port that failed."""
    def busy_ports():
        return [port for port in range(2)
                if multipath.sent_bytes(hosts[1], f"eth{port}") > BYTES_BEFORE]

    with topology(multipath.two_ports) as hosts:
        server = start(hosts[0]).wait_listening()
        client = start(hosts[1], multipath.SERVER)
        client.wait_for(busy_ports, "traffic")
        port = busy_ports()[0]
        if how == "goes down":
            hosts[1].ip(f"link set eth{port} down")
        else:
            multipath.silence(hosts, f"eth{port}")
        assert client.running(), "the run ended before the port failed"
        result = client.finish()
        server.finish()
        return result, port


def perf_pause_ms(how, size):
    """The longest round trip of the run, with any pause of the machine's own."""
    def start(host, *peer):
        return host.start(ROVE, "perf", "send-lat", "-d", BOTH, "-s", size, "-D", SECONDS,
                          "--verify", "-e", "--json", *peer)

    return 2 * run_through_failure(how, start)[0].json["max_ns"] / 1e6


def request_times(capture):
    times = output(["tshark", "-r", capture, "-T", "fields", "-e", "frame.time_epoch", "-Y",
                    f"infiniband.bth.opcode <= {LAST_REQUEST_OPCODE}"])
    return list(map(float, times.split()))


def ucx_pause_ms(how):
    """From the last request that the server got or sent on the failed port to the next."""
    def start(host, *peer):
        device = BOTH if peer else f"eth0,capture={directory}/0,+eth1,capture={directory}/1"
        return host.start(ROVE, "run", "-d", device, "ucx_perftest", *peer, "-t", "tag_lat", "-n",
                          UCX_EXCHANGES, "-w", 0)

    with tempfile.TemporaryDirectory() as directory:
        _, failed = run_through_failure(how, start)
        by_port = [request_times(f"{directory}/{port}") for port in range(2)]
    times = sorted(sum(by_port, []))
    moved = times.index(by_port[failed][-1])
    around = times[max(moved - 20, 0):moved + 20]
    return max(later - earlier for earlier, later in zip(around, around[1:])) * 1000


def report(rounds):
    if os.geteuid() != 0:
        print("Several paths between hosts: left out, since making namespaces needs root")
        return
    with topology(multipath.two_routes) as (*hosts, routers):
        multipath.limit(routers, ["way0", "way1"], MBIT)
        compare_bandwidth("through routers with two paths", hosts, "eth0", "eth0,spray=off", rounds)
    with topology(multipath.two_ports) as hosts:
        multipath.limit(hosts, ["eth0", "eth1"], MBIT)
        compare_bandwidth("over two ports", hosts, BOTH, "eth0", rounds)
    for how in "goes down", "silently drops everything":
        print(f"The pause when one of two ports {how}: the median run, and the worst")
        for name, measure in [("rove perf --verify, 64 B", partial(perf_pause_ms, size=64)),
                              ("rove perf --verify, 256 KiB", partial(perf_pause_ms, size="256k")),
                              ("UCX under rove run", ucx_pause_ms)]:
            pauses = [measure(how) for _ in range(rounds)]
            print(f"  {statistics.median(pauses):8.2f} ms {max(pauses):8.2f} ms  {name}",
                  flush=True)
