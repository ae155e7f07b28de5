# SPDX-License-Identifier: BSD-3-Clause
"""Runs Rove, the bare link and the peers once each, and returns their figures by Rove's keys."""

import contextlib
import json
import os
import re
import socket
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from statistics import mean

BUILD = Path(os.environ["ROVE_BUILD"])
ROVE = BUILD / "app/rove"
CPUS = sorted(os.sched_getaffinity(0))[:2]
SHM = f"shm:bench{os.getpid()}"
TIMEOUT = 120
# An ordinary user, who may read the build wherever that is.
AS_USER = ("setpriv", "--reuid=65534", "--regid=65534", "--clear-groups",
           "--inh-caps=+dac_read_search", "--ambient-caps=+dac_read_search")


@dataclass(frozen=True)
class Hosts:
    """What puts a command on the server's host and on the client's, and how they are joined."""

    server: tuple = ()
    client: tuple = ()
    address: str = "127.0.0.1"
    interface: str = "lo"


LOCAL = Hosts()


def on(cpus, *command):
    return ["taskset", "-c", ",".join(map(str, cpus)), *map(str, command)]


def output(command, env=None):
    done = subprocess.run(command, capture_output=True, text=True, timeout=TIMEOUT, env=env)
    if done.returncode != 0:
        raise SystemExit(f"{' '.join(command)} failed:\n{done.stdout}{done.stderr}")
    return done.stdout


@contextlib.contextmanager
def serving(command, env=None):
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL,
                          env=env) as server:
        try:
            yield server
            server.wait(TIMEOUT)
        finally:
            server.kill()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def await_output(*command):
    for _ in range(500):
        if output(list(command)):
            return
        time.sleep(0.01)
    raise SystemExit(f"{' '.join(command)} shows nothing")


def await_listener(hosts, port):
    await_output(*hosts.server, "ss", "-Hltun", f"sport = {port}")


@contextlib.contextmanager
def veth(mtu=1500, user=(), single_frames=False):
    """Two namespaces and a cable, or LOCAL without root. With `single_frames`, the cable is as
    between adapters that have receive offload and no segmentation offload."""
    if os.geteuid() != 0:
        yield LOCAL
        return
    names = [f"rove-bench-{os.getpid()}-{number}" for number in (1, 2)]
    with contextlib.ExitStack() as stack:
        for name in names:
            output(["ip", "netns", "add", name])
            stack.callback(output, ["ip", "netns", "delete", name])
        output(f"ip -n {names[0]} link add eth0 type veth peer eth0 netns {names[1]}".split())
        for number, name in enumerate(names, 1):
            output(f"ip -n {name} address add 198.18.0.{number}/24 dev eth0".split())
            output(f"ip -n {name} link set eth0 up mtu {mtu}".split())
            if single_frames:
                output(f"ip netns exec {name} ethtool -K eth0 tx-udp-segmentation off tso off "
                       "gro on".split())
            output(f"ip -n {name} link set lo up".split())
        for name in names:
            await_output("ip", "netns", "exec", name, "sed", "-n", "/up/p",
                         "/sys/class/net/eth0/operstate")
        yield Hosts(*(("ip", "netns", "exec", name, *user) for name in names),
                    "198.18.0.1", "eth0")


@contextlib.contextmanager
def routed(qdisc, user=()):
    """As veth(), with a router between the two whose port to the server has a `qdisc`."""
    if os.geteuid() != 0:
        yield LOCAL
        return
    *names, router = (f"rove-bench-{os.getpid()}-{name}" for name in (1, 2, "router"))
    with contextlib.ExitStack() as stack:
        for name in *names, router:
            output(["ip", "netns", "add", name])
            stack.callback(output, ["ip", "netns", "delete", name])
        for net, name in enumerate(names):
            for command in (f"{name} link add eth0 type veth peer eth{net} netns {router}",
                            f"{name} address add 198.18.{net}.1/24 dev eth0",
                            f"{router} address add 198.18.{net}.2/24 dev eth{net}",
                            f"{router} link set eth{net} up", f"{name} link set eth0 up",
                            f"{name} link set lo up",
                            f"{name} route add 198.18.0.0/15 via 198.18.{net}.2"):
                output(f"ip -n {command}".split())
            await_output("ip", "netns", "exec", name, "sed", "-n", "/up/p",
                         "/sys/class/net/eth0/operstate")
        output(f"ip netns exec {router} sysctl -w net.ipv4.ip_forward=1".split())
        output(f"tc -n {router} qdisc add dev eth0 root {qdisc}".split())
        yield Hosts(*(("ip", "netns", "exec", name, *user) for name in names),
                    "198.18.0.1", "eth0")


def perf(device, *arguments, hosts=LOCAL):
    """In `device`, {} stands for the number of the host."""
    command = [ROVE, "perf", *arguments, "--json", "-p", free_port(), "-d"]
    if device.startswith("loop"):
        return json.loads(output(on(CPUS, *command, device)))
    with serving(on(CPUS[1:], *hosts.server, *command, device.format(1))):
        return json.loads(output(on(CPUS[:1], *hosts.client, *command, device.format(2),
                                    hosts.address)))


def distance():
    return float(output([str(BUILD / "test/bench/distance"), *map(str, CPUS)]))


def perftest(test, size, iterations, device=SHM, hosts=LOCAL):
    """Under rove run."""
    port = free_port()
    command = [ROVE, "run", "-d", device, test, "-F", "-s", size, "-n", iterations, "-p", port]
    latency = test.endswith("_lat")
    if not latency:
        command += ["--report_gbits", "--noPeak"]
    with serving(on(CPUS[1:], *hosts.server, *command)):
        await_listener(hosts, port)
        text = output(on(CPUS[:1], *hosts.client, *command, hosts.address))
    row = list(map(float, re.search(rf"^ *{size}\s+{iterations}\s.*", text, re.M)[0].split()))
    return {"p50_ns": row[4] * 1000} if latency else {"gbit_per_s": row[3]}


def valkey(source, rdma, hosts):
    """50 clients, with the programs that test/verbs/from_source/valkey has built."""
    prefix = [ROVE, "run", "-d", hosts.interface] if rdma else []
    listen = ["--port", 0, "--rdma-bind", hosts.address, "--rdma-port", 6379] if rdma else []
    peer = [*(["--rdma"] if rdma else []), "-h", hosts.address]
    with serving(on(CPUS[1:], *hosts.server, *prefix, source / "src/valkey-server", *listen,
                    "--save", "", "--protected-mode", "no")) as server:
        await_output(*on(CPUS, *hosts.client, "sh", "-c", '"$@" 2>/dev/null || true', "sh", *prefix,
                         source / "src/valkey-cli", *peer, "ping"))
        text = output(on(CPUS[:1], *hosts.client, *prefix, source / "src/valkey-benchmark", *peer,
                         "-c", 50, "-n", 200000, "-t", "get", "--csv"))
        server.terminate()
    return {"request_per_s": float(text.splitlines()[-1].split('"')[3])}


def threads(mode, rounds):
    """Two threads under rove run, each of which sends between two QPs of its own."""
    start = time.monotonic()
    output(on(CPUS, ROVE, "run", "-d", SHM, BUILD / "test/verbs/threads", mode, rounds))
    return {"msg_per_s": 2 * rounds / (time.monotonic() - start)}


def idle_share(seconds):
    """The share of a core that a server with a QP takes while it waits for its client."""
    def used():
        return sum(int((task / "schedstat").read_text().split()[0])
                   for task in Path(f"/proc/{server.pid}/task").iterdir())

    port = free_port()
    with serving(on(CPUS, ROVE, "run", "-d", SHM, "ibv_rc_pingpong", "-p", port)) as server:
        await_listener(LOCAL, port)
        before = used()
        time.sleep(seconds)
        share = (used() - before) / 1e9 / seconds
        server.terminate()
    return share


def bare(*arguments):
    return json.loads(output(on(CPUS, BUILD / "test/bench/bare", *arguments)))


def echo(requests, under_way):
    return json.loads(output(on(CPUS, BUILD / "test/bench/channel", requests, under_way)))


def send_echo(requests):
    return json.loads(output(on(CPUS, BUILD / "test/bench/send_echo", requests)))


def cmpost(connections):
    return json.loads(output(on(CPUS, ROVE, "cmpost", "-d", "loop", "-c", connections, "-C", 1,
                                "--json")))


def idle_qps(count):
    return json.loads(output(on(CPUS[:1], BUILD / "test/bench/idle", count)))


def idle_peers(peers, exchanges):
    """Its peers never leave, so their sockets go into a directory of its own."""
    with tempfile.TemporaryDirectory() as directory:
        command = on(CPUS, BUILD / "test/bench/idle_peers", "bench", peers, exchanges, *CPUS)
        return json.loads(output(command, dict(os.environ, ROVE_SHM_DIR=directory)))


def tcp_connect(connections):
    return json.loads(output(on(CPUS, BUILD / "test/bench/tcp_connect", connections, *CPUS)))


def ucx(transport, test, size, iterations, hosts=LOCAL):
    """The transport "rove" is UCX's RC under rove run."""
    env = dict(os.environ, UCX_TLS=transport, UCX_NET_DEVICES=hosts.interface)
    command = ["ucx_perftest"]
    if transport == "rove":
        env.update(UCX_TLS="rc_verbs,ud_verbs", UCX_NET_DEVICES="rove0:1")
        command = [ROVE, "run", "-d", hosts.interface, *command]
    port = free_port()
    with serving(on(CPUS[1:], *hosts.server, *command, "-p", port), env):
        await_listener(hosts, port)
        text = output(on(CPUS[:1], *hosts.client, *command, hosts.address, "-p", port,
                         "-t", test, "-s", size, "-n", iterations, "-w", iterations // 10,
                         "-f", "-v"), env)
    _, median, *_, rate = map(float, text.split()[-1].split(","))
    return {"p50_ns": median * 1000, "msg_per_s": rate, "gbit_per_s": rate * size * 8 / 1e9}


def iperf3(hosts, seconds):
    port = free_port()
    with serving(on(CPUS[1:], *hosts.server, "iperf3", "-s", "-1", "-p", port)):
        await_listener(hosts, port)
        report = json.loads(output(on(CPUS[:1], *hosts.client, "iperf3", "-c", hosts.address, "-p",
                                      port, "-t", seconds, "-l", "64K", "--json")))
    return {"gbit_per_s": report["end"]["sum_received"]["bits_per_second"] / 1e9}


def beside_tcp(hosts, operation, algorithm, seconds, rove_first):
    """Rove's goodput and TCP's, while both send to the server. One starts a second earlier."""
    port = free_port()
    tcp = on(CPUS, *hosts.client, "iperf3", "-c", hosts.address, "-p", port, "-C", algorithm,
             "--json")
    # A READ's data goes to the end that runs the client.
    ends = hosts if operation == "write" else Hosts(hosts.client, hosts.server, "198.18.1.1")
    with serving(on(CPUS, *hosts.server, "iperf3", "-s", "-1", "-p", port)):
        await_listener(hosts, port)
        return (before_tcp if rove_first else after_tcp)(ends, f"{operation}-bw", tcp, seconds)


def after_tcp(ends, test, tcp, seconds):
    with subprocess.Popen([*tcp, "-t", str(seconds + 2), "-i", "0.5"],
                          stdout=subprocess.PIPE) as client:
        time.sleep(1)
        rove = perf("eth0", test, "-D", seconds, hosts=ends)["gbit_per_s"]
        intervals = json.loads(client.communicate(timeout=TIMEOUT)[0])["intervals"]
    return rove, mean(each["sum"]["bits_per_second"] / 1e9 for each in intervals[3:2 * seconds + 2])


def before_tcp(ends, test, tcp, seconds):
    """Rove runs a second longer at each end. The port is full throughout, so Rove has the rest."""
    with subprocess.Popen(["sh", "-c", 'sleep 1; exec "$@"', "sh", *tcp, "-t", str(seconds)],
                          stdout=subprocess.PIPE) as client:
        rove = perf("eth0", test, "-D", seconds + 2, hosts=ends)["gbit_per_s"]
        report = json.loads(client.communicate(timeout=TIMEOUT)[0])
    rate = report["end"]["sum_received"]["bits_per_second"] / 1e9
    total = rove + rate * seconds / (seconds + 2)
    return total - rate, rate


def measured_by_receiver(receiver, sender, wait=lambda: None):
    with subprocess.Popen(receiver, stdout=subprocess.PIPE) as server:
        try:
            wait()
            output(sender)
            return json.loads(server.communicate(timeout=TIMEOUT)[0])
        finally:
            server.kill()


def udp_limit(hosts, payload, seconds):
    program, port = BUILD / "test/bench/udp_limit", free_port()
    rest = hosts.address, port, payload, seconds
    return measured_by_receiver(on(CPUS[1:], *hosts.server, program, "receive", *rest),
                                on(CPUS[:1], *hosts.client, program, "send", *rest),
                                lambda: await_listener(hosts, port))


def incast(hosts, senders, seconds, prefix=()):
    """The senders share one CPU."""
    command = *prefix, BUILD / "test/bench/incast", hosts.interface, senders, seconds
    return measured_by_receiver(on(CPUS[1:], *hosts.server, *command),
                                on(CPUS[:1], *hosts.client, *command, hosts.address))


def sockperf(size):
    port = free_port()
    common = ["-i", LOCAL.address, "-p", port, "--nonblocked"]
    with serving(on(CPUS[1:], "sockperf", "server", *common)) as server:
        await_listener(LOCAL, port)
        text = output(on(CPUS[:1], "sockperf", "ping-pong", *common, "-m", size, "-t", 1))
        server.terminate()
    return {"p50_ns": float(re.search(r"percentile 50.000 = *([\d.]+)", text)[1]) * 1000}
