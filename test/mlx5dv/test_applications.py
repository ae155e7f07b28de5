# SPDX-License-Identifier: BSD-3-Clause
"""Unmodified DPDK applications on net_mlx5dv. Those that forward do so between two Linux hosts,
each on the cable of one modelled adapter."""

import random
import re
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from cable import NO_FORK_SUPPORT
from harness.host import BUILD
from harness.model import Model
from harness.network import DOMAINS, FAMILIES, address
from harness.process import wait_until
from harness.testpmd import CPUS

EAL = ["--no-huge", "-m512", "--no-shconf", "--no-telemetry", f"--lcores=0@({CPUS})"]
PORTS = ["-ac6:00.0", "-ac6:00.1"]
ADAPTER_MACS = ["02:00:00:00:c6:00", "02:00:00:00:c6:01"]
IP_AND_ICMP = {"ipv4": 28, "ipv6": 48}


@pytest.fixture(scope="module")
def usr():
    directory = BUILD / "test/mlx5dv/applications"
    subprocess.run([Path(__file__).with_name("fetch-applications"), directory], check=True)
    return directory / "usr"


def start_model(directory, *options, prefix=()):
    model = Model(directory, *options, prefix=prefix)
    model.env |= {"RUNTIME_DIRECTORY": str(directory), "LD_PRELOAD": str(NO_FORK_SUPPORT)}
    return model


class Testbed:
    __test__ = False

    def __init__(self, network, directory):
        middle = network.namespace()
        self.model = start_model(directory, "--tap", "mlx5_0=tap0", "--tap", "mlx5_1=tap1",
                                 prefix=middle.prefix)
        self.hosts = [network.namespace(), network.namespace()]
        for index, host in enumerate(self.hosts):
            middle.ip(f"link set tap{index} netns {host.name}")
            host.ip(f"link set tap{index} name eth0 mtu 1500", "link set eth0 up")

    def bridged(self):
        for number, host in enumerate(self.hosts, 1):
            host.add_addresses("eth0", number)

    def wait_for_ports(self):
        wait_until(lambda: all(self.model.counters(n)["root_rules"] for n in (0, 1)), "the ports")

    def carry(self, family, subnet=0, mtu=1500):
        """Pings with the longest packets, and has TCP bring a megabyte there and back."""
        far = address(family, 2, subnet)
        self.hosts[0].run("ping", "-c3", "-i0.05", "-w50", f"-s{mtu - IP_AND_ICMP[family]}", "-Mdo",
                          far)
        client, listener = (host.socket(DOMAINS[family]) for host in self.hosts)
        listener.bind((far, 0))
        listener.listen()
        client.connect(listener.getsockname())
        data = random.Random(0).randbytes(1 << 20)
        with listener.accept()[0] as server, ThreadPoolExecutor(1) as thread:
            server.settimeout(client.gettimeout())
            for sender, receiver in (client, server), (server, client):
                thread.submit(sender.sendall, data)
                with receiver.makefile("rb") as stream:
                    assert stream.read(len(data)) == data


@pytest.fixture
def testbed(network, tmp_path):
    testbed = Testbed(network, tmp_path)
    yield testbed
    testbed.model.close()


def finish(program):
    """On the model, a leaked object or any other violation shows in the exit status."""
    program.signal(signal.SIGTERM)
    result = program.finish()
    assert "mlx5_net" not in result.err  # DPDK's own driver always has something to say here.
    return result.out


def test_l2fwd_joins_two_hosts(testbed, usr):
    testbed.bridged()
    l2fwd = testbed.model.start(usr / "bin/dpdk-l2fwd", *EAL, *PORTS, "--", "-p3", "-q2", "-T0",
                                "--no-mac-updating", "-P")
    testbed.wait_for_ports()
    for family in FAMILIES:
        testbed.carry(family)
    finish(l2fwd)


def test_l3fwd_routes_between_two_hosts(testbed, usr, tmp_path):
    routes = {"ipv4": "R198.18.{0}.0/24 {0}\n",
              "ipv6": "R2001:0db8:000{0}:0000:0000:0000:0000:0000/64 {0}\n"}
    options = ["-p3", "--config=" + ",".join(f"({n},{q},0)" for n in "01" for q in "012"),
               "--rx-queue-size=256", "--tx-queue-size=256"]
    for family, route in routes.items():
        (tmp_path / family).write_text(route.format(0) + route.format(1))
        options.append(f"--rule_{family}={tmp_path / family}")
    for index, host in enumerate(testbed.hosts):
        host.add_addresses("eth0", index + 1, subnet=index)
        options.append(f"--eth-dest={index},{host.mac('eth0')}")
        # l3fwd answers neither ARP nor neighbour discovery.
        for family in FAMILIES:
            far = address(family, 2 - index, subnet=1 - index)
            host.ip(f"route add {far} dev eth0",
                    f"neighbour add {far} lladdr {ADAPTER_MACS[index]} dev eth0")
    l3fwd = testbed.model.start(usr / "bin/dpdk-l3fwd", *EAL, *PORTS, "--", *options)
    testbed.wait_for_ports()
    for family in FAMILIES:
        testbed.carry(family, subnet=1)
    finish(l3fwd)


class OpenVswitch:
    """Its database, sockets and logs are all in one directory."""

    def __init__(self, model, usr, directory):
        self.model, self.usr, self.control = model, usr, directory / "control"
        model.env |= {f"OVS_{name}DIR": str(directory) for name in ("RUN", "LOG", "DB", "SYSCONF")}
        model.run(usr / "bin/ovsdb-tool", "create", directory / "conf.db",
                  usr / "share/openvswitch/vswitch.ovsschema")
        model.start(usr / "sbin/ovsdb-server", f"--remote=punix:{directory}/db.sock")
        # Without --legacy-mem it would add --in-memory, which needs hugepages. No device has that
        # address, so Open vSwitch attaches each port by itself, and later closes it.
        eal = "--no-huge --legacy-mem -m 768 --no-shconf --no-telemetry -a c6:00.7"
        self("--retry --no-wait init -- set Open_vSwitch . other_config:dpdk-init=true "
             "other_config:per-port-memory=true", f"other_config:dpdk-extra={eal}")
        self.daemon = model.start(usr / "lib/openvswitch-switch-dpdk/ovs-vswitchd-dpdk",
                                  f"--unixctl={self.control}")
        self.daemon.wait_for_output("DPDK Enabled - initialized")

    def __call__(self, words, *more):
        return self.model.run(self.usr / "bin/ovs-vsctl", *words.split(), *more).out.strip()

    def exit(self):
        self.model.run(self.usr / "bin/ovs-appctl", "-t", self.control, "exit", "--cleanup")
        log = self.daemon.finish().err
        assert not re.findall(r".*\|(?:netdev_)?dpdk\S*\|(?:WARN|ERR)\|.*", log)


def test_open_vswitch_bridges_two_hosts(testbed, usr, tmp_path):
    testbed.bridged()
    ovs = OpenVswitch(testbed.model, usr, tmp_path)
    ovs("add-br br0 -- set bridge br0 datapath_type=netdev")
    for n in 0, 1:
        ovs(f"add-port br0 p{n} -- set interface p{n} type=dpdk options:n_rxq=2 "
            f"options:dpdk-devargs=0000:c6:00.{n}")
        state = ovs(f"get interface p{n} error status:driver_name link_state mac_in_use")
        assert state.split() == ["[]", "net_mlx5dv", "up", f'"{ADAPTER_MACS[n]}"']
    testbed.carry("ipv4")

    # It stops the ports and sets them up anew.
    for n, host in enumerate(testbed.hosts):
        ovs(f"set interface p{n} mtu_request=9000 options:n_rxq=3")
        host.ip("link set eth0 mtu 9000")
    testbed.carry("ipv6", mtu=9000)
    wait_until(lambda: int(ovs("get interface p0 statistics:rx_bytes")) > 2 << 20, "statistics")

    ovs("del-port p0 -- del-port p1")
    assert [testbed.model.counters(n)["objects"] for n in (0, 1)] == [0, 0]
    ovs.exit()


@pytest.fixture
def model(tmp_path):
    """With its own RoCE on, the adapter has software steering under every rdma-core."""
    model = start_model(tmp_path, "--profile", "roce-on")
    yield model
    model.close()


@pytest.mark.parametrize("rules", [
    "--ingress --ether --ipv4 --queue",
    "--ingress --group=1 --ether --ipv4 --udp --mark --count --rss",
    "--ingress --group=1 --ether --ipv4 --tcp --set-dst-mac --set-dst-ipv4 --dec-ttl --queue",
    "--ingress --group=1 --ether --ipv6 --drop --cores=2",
    "--ingress --group=1 --ether --ipv4 --udp --vxlan --vxlan-decap --queue",
    "--egress --group=1 --ether --ipv4 --vxlan-encap --unique-data",
    "--egress --ether --ipv4 --meta --raw-encap=ether,ipv4,udp,vxlan",
])
def test_flow_perf_inserts_and_deletes_rules(model, rules):
    """Its lcores pass each new rule through one global variable, so two can end up deleting the
    same rule. With two, the rules therefore stay until it flushes them at its exit."""
    deletes = "--cores" not in rules
    eal = [*EAL[:-1], f"--lcores=(0-2)@({CPUS})", PORTS[0]]
    out = model.run("dpdk-test-flow-perf", *eal, "--", *rules.split(), "--rules-count=1000",
                    "--rules-batch=500", *["--deletion-rate"] * deletes, "--rxq=2", "--txq=2",
                    "--total-mbuf-count=4096").out
    for verb in "creating", *["deleting"] * deletes:
        assert f"All Cores :: Port 0 :: The time for {verb} 1000 rules" in out
    counters = model.counters(0)
    assert counters["objects"] == 0
    assert (counters["icm_writes"] >= 1000) == ("--group" in rules or "--egress" in rules)
