"""rove stat, and the events that it shows, on kernel interfaces and modelled adapters."""

import json
import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from harness.host import AS_NOBODY, BUILD, ROVE
from harness.network import address, port_device, prefix
from harness.pingpong import FOR_EVER, complaint
from harness.process import TIMEOUT, wait_until
from harness.verbs import rove_run


def stat(host, *arguments):
    return host.run(ROVE, "stat", "--json", *arguments).json


def device_of(host, pid):
    return stat(host, "-p", pid)["processes"][0]["devices"][0]


def watch(host, *arguments):
    return host.start(ROVE, "stat", "--json", "--watch", *arguments).wait_for_output("Watching")


def events(watcher):
    watcher.signal(signal.SIGINT)
    return [each["event"] for each in watcher.finish().json["events"]]


def test_an_interface_is_shown_as_the_kernel_has_it(hosts):
    host = hosts[0]
    devices = {each["name"]: each for each in stat(host)["devices"]}
    assert list(devices) == ["shm", "loop", "lo", "eth0"]
    eth0, link_local = devices["eth0"], host.ip("address show eth0")[0]["addr_info"][-1]["local"]
    assert eth0["gids"] == [link_local, address("ipv4", 1), address("ipv6", 1)]
    assert (eth0["mac"], eth0["driver"], eth0["port_state"]) == (host.mac("eth0"), "veth", "active")
    assert (eth0["mtu"], eth0["max_path_mtu"], eth0["speed_mbps"]) == (9000, 4096, 10000)
    # The kernel makes its link-local address of the same EUI-64.
    assert [int(group, 16) for group in eth0["node_guid"].split(":")] == [
        int(group, 16) for group in link_local.split(":")[-4:]]
    text = host.run(ROVE, "stat", "-d", "eth0").out
    assert "10 Gb/s (1 x 10)" in text and "max_qp 131072" in text


def test_an_interface_without_a_speed_has_no_rate(hosts):
    hosts[0].ip("link add empty0 up type bridge")
    [device] = stat(hosts[0], "-d", "empty0")["devices"]
    assert (device["speed_mbps"], device["lanes"]) == (0, 0)


def test_an_address_gives_its_device_and_gid(hosts):
    host = hosts[0]
    host.ip(f"route add {prefix('ipv4', 0, 1)} via {address('ipv4', 254)}")
    for peer, device, index in [(address("ipv4", 2), "eth0", 1), (address("ipv6", 2), "eth0", 2),
                                (address("ipv4", 1), "eth0", 1), (address("ipv6", 1), "eth0", 2),
                                (address("ipv4", 9, 1), "eth0", 1), ("::1", "shm", 1)]:
        report = stat(host, peer)
        assert (report["devices"][0]["name"], report["gid_index"]) == (device, index)
    assert "no route to" in complaint(host.start(ROVE, "stat", address("ipv4", 1, 2)))


@pytest.mark.parametrize("arguments, status, words", [
    ("-d absent0", 2, "no device or network interface"),
    ("-d mlx5dv:absent", 2, "no ConnectX adapter"),
    ("eth0", 2, "name a device with -d"),
    ("-d shm -p 1", 2, "give one"),
    ("-i 0", 2, "10"),
    ("--live -d shm", 2, "only with -p"),
    ("-p 2147483647", 1, "there is no process"),
    (f"-p {os.getpid()}", 1, "gives no DPDK telemetry"),
], ids=lambda value: str(value).replace(str(os.getpid()), "PID"))
def test_wrong_calls(local, arguments, status, words):
    assert words in complaint(local.start(ROVE, "stat", *arguments.split()), status)


@pytest.fixture
def lossy_loop(local):
    process = local.pingpong("-d", "loop,corrupt=1%", "-e", "-n", FOR_EVER)
    return process.wait_for_output("remote address")


def test_a_process_shows_its_qps_drops_and_rates(local, lossy_loop):
    pid = lossy_loop.popen.pid
    wait_until(lambda: device_of(local, pid)["counters"]["drop_bad_icrc"], "a drop")
    [one], [other] = (each["qps"] for each in stat(local, "-p", pid)["processes"][0]["devices"])
    assert (one["state"], one["peer_qpn"], other["peer_qpn"]) == ("RTS", other["qpn"], one["qpn"])
    assert f"QPN {one['qpn']:#08x}" in lossy_loop.read("stdout") and one["rx_packets"] > 0
    text = local.run(ROVE, "stat", "-p", pid).out
    assert f"QP {one['qpn']:#08x} RC RTS to {other['qpn']:#08x}" in text and "drop_bad_icrc" in text
    assert (one["recovery"], one["timer"], one["rate_limit_mbps"]) == ("selective", "adaptive", 0)
    assert one["window_bytes"] > 0 and "congestion control on, window " in text

    watcher = watch(local, "-p", pid, "-i", 50).wait_for_output("rx_packets ")
    watcher.wait_for_output("/s, ")
    lossy_loop.signal(signal.SIGKILL)
    assert any(each["per_s"].get("tx_packets") for each in watcher.finish().json["rates"])


def test_the_live_view_gives_rates_and_ends_with_its_process(local, lossy_loop):
    views = [local.start(ROVE, "stat", "--live", "-i", 50, *which)
             for which in ([], ["-p", lossy_loop.popen.pid])]
    rates = r"rx_packets +\d+ +[1-9]\d*/s  RoCE packets that.*completing [1-9]\d* sends"
    for view in views:
        view.wait_for(lambda: re.search(rates, view.read("stdout"), re.S), "rates")
    lossy_loop.signal(signal.SIGKILL)
    assert "has ended" in views[1].finish().err
    views[0].wait_for_output("No process of yours").signal(signal.SIGINT)
    views[0].finish()


def test_each_counter_has_a_meaning(local):
    counters = local.pingpong("-d", "loop", "-e", "-n", 1, "--json").finish().counters
    table = (BUILD / "app/counter_meanings.inc").read_text()
    meanings = dict(re.findall(r'{"(\w+)", "(.*)"}', table))
    assert set(counters) <= set(meanings), "doc/counters.md lacks a row"
    assert meanings["drop_bad_icrc"].startswith("The frame was damaged")


def test_a_program_under_rove_run_shows_its_listener_connection_and_peer(hosts, runtime):
    one, other = (address("ipv4", number) for number in (1, 2))
    rping = rove_run("-d", "eth0", "rping", "-a", one, "-p", 7471)
    server = hosts[0].start(*rping, "-s")

    def device(process):
        report = hosts[0].run(ROVE, "stat", "--json", "-p", process.popen.pid, status=None).json
        return report["processes"][0]["devices"][0] if "processes" in report else {}

    [listener] = wait_until(lambda: device(server).get("listeners"), "the listener")
    assert (listener["address"], listener["port"], listener["port_space"]) == (one, 7471, "TCP")
    client = hosts[1].start(*rping, "-c")
    wait_until(lambda: [each["state"] for each in device(server)["connections"]] == ["established"])
    ours, theirs = device(server), device(client)
    [accepted], [made] = ours["connections"], theirs["connections"]
    assert (accepted["role"], accepted["peer"], accepted["peer_port"], accepted["peer_qpn"]) == (
        "server", other, made["port"], theirs["qps"][0]["qpn"])
    assert ours["peers"] == [{"address": other, "connections": 1, "qps": 1}]
    text = hosts[0].run(ROVE, "stat", "-p", server.popen.pid).out
    assert f"{one} port 7471 from {other} port {made['port']}: established" in text

    client.signal(signal.SIGKILL)
    client.finish(None)
    server.finish(None)
    assert not Path(runtime, f"dpdk/rove-{server.popen.pid}").exists()


@pytest.mark.parametrize("eal", [[], ["--eal="]])
def test_an_odd_interface_name_stays_text(hosts, eal):
    name = b'1"\\\xff'.decode(errors="surrogateescape")
    hosts[0].run("ip", "link", "set", "eth0", "down", "name", name, "up")
    hosts[0].run("ip", "address", "replace", prefix("ipv4", 1), "dev", name)
    wait_until(lambda: stat(hosts[0], "-d", name)["devices"][0]["port_state"] == "active")
    hosts[0].start(*rove_run(*eal, "-d", name, "rping", "-s", "-a", address("ipv4", 1)))
    [process] = wait_until(lambda: stat(hosts[0])["processes"], "the server")
    assert stat(hosts[0], "-d", name)["devices"][0]["name"] == '1"\\?'
    # DPDK's telemetry leaves the last byte out.
    assert process["devices"][0]["name"].rstrip("?") == '1"\\'


def test_dpdks_own_client_sees_them_too(local, lossy_loop):
    if not shutil.which("dpdk-telemetry.py"):
        pytest.skip("dpdk-telemetry.py is not installed")
    [qp] = device_of(local, lossy_loop.popen.pid)["qps"]
    commands = ["/rove/list", "/rove/qps,0", f"/rove/qp,0,{qp['qpn']}", "/rove/counters,1",
                "/rove/qp,0,1", "/rove/info,7", "/rove/info,x", "/rove/qps"]
    out = subprocess.run(["dpdk-telemetry.py", "-f", f"rove-{lossy_loop.popen.pid}"], text=True,
                         input="\n".join(commands), env=local.env, capture_output=True, check=True,
                         timeout=TIMEOUT).stdout
    ids, qps, one, counters, *wrong = (json.loads(line).popitem()[1] for line in out.splitlines())
    assert (ids, qps, one["state"], wrong) == ([0, 1], [qp["qpn"]], "RTS", [None] * 4)
    assert "drop_bad_icrc" in counters


def test_qps_may_come_and_go_while_they_are_read(local):
    process = local.start(ROVE, "cmpost", "-d", "loop", "-c", 3000)
    while process.running():
        local.start(ROVE, "stat", "-p", process.popen.pid).finish(None)
    process.finish()


def test_the_socket_of_a_killed_process_is_removed_by_the_next(local, lossy_loop):
    top = Path(local.env["RUNTIME_DIRECTORY"], "dpdk")
    lossy_loop.signal(signal.SIGKILL)
    lossy_loop.finish(None)
    assert len(list(top.iterdir())) == 1
    local.pingpong("-d", "loop", "-e", "-n", 1).finish()
    assert not list(top.iterdir())


def test_a_second_user_runs_and_is_seen_though_the_first_has_tmp_dpdk(root, local, public_rove):
    del local.env["RUNTIME_DIRECTORY"], local.env["ROVE_SHM_DIR"]
    local.env.pop("XDG_RUNTIME_DIR", None)
    script = f"""exec 3< {public_rove.parents[1]}; mount -t tmpfs tmp /tmp
        mkdir -m 700 /tmp/dpdk /tmp/rove; mount -c --bind /proc/self/fd/3 /tmp/rove
        exec {" ".join(AS_NOBODY)} sh -c '/tmp/rove/app/rove pingpong -d loop -e -n {FOR_EVER} &
        until /tmp/rove/app/rove stat -p $! 2>&1 | grep " RC RTS "; do sleep 0.1; done; kill $!'"""
    result = local.run("unshare", "--mount", "sh", "-ec", script)
    assert "EAL" not in result.err and "denied" not in result.err


def test_an_interface_raises_each_event(network, hosts):
    host = hosts[0]
    watcher = watch(host, "-d", "eth0")
    host.ip(f"address del {prefix('ipv4', 1)} dev eth0")
    watcher.wait_for_output("GID change, 0 is fe80")
    assert f"2 is {address('ipv6', 1)}" in watcher.read("stderr"), "the others keep their indexes"
    host.ip(f"address add {prefix('ipv4', 7)} dev eth0")
    watcher.wait_for_output(f"1 is {address('ipv4', 7)}")
    host.ip("link set eth0 down")
    watcher.wait_for_output("port down")
    host.ip("link set eth0 name renamed0 up")
    watcher.wait_for_output("port up")
    host.ip("link delete renamed0")
    watcher.wait_for_output("device removed")
    assert [each for each in events(watcher) if each != "GID change"] == [
        "port down", "port up", "port down", "device removed"]


def start_endless_pair(hosts, *server_flags):
    flags = ["-e", "-c", "-n", FOR_EVER]
    server = hosts[0].pingpong(*flags, *server_flags).wait_listening()
    client = hosts[1].pingpong(*flags, "-d", "eth0", "-g", 1, address("ipv4", 1))
    return server, client.wait_for_output("remote address")


def wait_for_traffic(host, process):
    def received():
        return device_of(host, process.popen.pid)["qps"][0]["receives_completed"]

    before = received()
    process.wait_for(lambda: received() > before + 10, "more messages")


@pytest.mark.parametrize("kind", ["kernel", "port"])
def test_a_connection_survives_a_link_flap(network, hosts, kind):
    spec, eal = port_device("port0", 101)
    if kind == "port":
        network.plug_port(hosts[0], "port0")
    server, client = start_endless_pair(
        hosts, "-d", *([spec, "--eal", eal] if kind == "port" else ["eth0"]))
    wait_for_traffic(hosts[1], client)
    index = hosts[1].ip("link show eth0")[0]["link_index"]
    [cable] = [each["ifname"] for each in network.switch.ip("link show")
               if each["ifindex"] == index]
    # The retries last half a second, and a bridge can take longer to forward again. So both ends
    # are held for that part, which costs them one retry.
    pids = f"{server.popen.pid} {client.popen.pid}"
    network.switch.run("sh", "-c", f"ip link set {cable} down; sleep 0.1; kill -STOP {pids}")
    wait_until(lambda: hosts[1].ip("link show eth0")[0]["operstate"] != "UP", "no carrier")
    network.switch.ip(f"link set {cable} up")
    network.wait_forwarding(cable)
    wait_until(lambda: hosts[1].ip("link show eth0")[0]["operstate"] == "UP", "the carrier")
    network.switch.run("sh", "-c", f"kill -CONT {pids}")
    wait_for_traffic(hosts[1], client)
    wait_until(lambda: device_of(hosts[1], client.popen.pid)["counters"]["port_ups"], "the event")


def test_a_removed_interface_ends_a_run_with_the_reason(hosts):
    server, client = start_endless_pair(hosts, "-d", "eth0")
    wait_for_traffic(hosts[1], client)
    hosts[0].ip("link delete eth0")
    assert "was removed" in complaint(server)


def test_an_adapter_is_listed_and_shown(model):
    host = model()
    devices = {each["name"]: each for each in stat(host)["devices"]}
    assert list(devices)[-2:] == ["mlx5dv:mlx5_0", "mlx5dv:mlx5_1"]
    adapter = devices["mlx5dv:mlx5_1"]
    assert adapter["firmware"] in host.run("ibv_devinfo", "-d", "mlx5_1").out
    assert (adapter["mac"], adapter["numa_node"]) == ("02:00:00:00:c6:01", 0)
    assert (adapter["speed_mbps"], adapter["lanes"]) == (100000, 4)
    rate = "$SYSFS_PATH/class/infiniband/mlx5_1/ports/1/rate"
    assert "100 Gb/s (2 x 50)" in host.run(
        "sh", "-c", f'echo "100 Gb/sec (2X HDR)" > {rate}; {ROVE} stat -d mlx5dv:mlx5_1').out


@pytest.mark.parametrize("opened", [False, True], ids=["inspected", "open"])
def test_an_adapter_raises_each_event(model, opened):
    host = model()
    if opened:
        host.pingpong("-d", f"mlx5dv:mlx5_0,ip={prefix('ipv4', 1)}")
        [process] = wait_until(lambda: stat(host)["processes"], "the server")
    watcher = watch(host, *(["-p", process["pid"], "-i", 50] if opened else
                            ["-d", "mlx5dv:mlx5_0"]))
    for setting, words in [("speed=25000", "speed change to 25 Gb/s (1 x 25)"),
                           ("link=0", "port down"), ("link=1", "port up")]:
        host.run("hca-model", "set", "mlx5_0", setting)
        watcher.wait_for_output(words)
    host.run("hca-model", "set", "mlx5_0", "removed=1")
    watcher.wait_for_output("device removed")
