"""rove doctor's findings, and that their remedies mend them. test/net tests --reserve for real."""

import os
import re

import pytest
from harness.host import AS_NOBODY, ROVE
from harness.network import prefix
from harness.pingpong import complaint

ADAPTER = f"mlx5dv:mlx5_0,ip={prefix('ipv4', 1)}"
NODES = "/sys/devices/system/node"


def findings(result, check, status=None):
    report = result.json["findings"]
    assert all(("remedy" in each) == (each["status"] != "ok") for each in report)
    return [each for each in report if each["check"] == check and status in (None, each["status"])]


def without_sudo(finding):
    return re.sub(r"sudo (-E )?", "", finding["remedy"])


def test_an_ordinary_user_gets_every_check_and_no_failure(hosts, public_rove):
    result = hosts[0].run("prlimit", "--memlock=65536", *AS_NOBODY, public_rove, "doctor", "--json")
    assert {each["check"] for each in result.json["findings"]} >= {
        "hugepages", "hugetlbfs", "memlock", "capabilities", "cpu", "rdma-core"}
    assert len(findings(result, "capabilities", "warning")) == 3
    [memlock] = findings(result, "memlock", "warning")
    assert memlock["text"].startswith("64 KiB") and f"$ {memlock['remedy']}\n" in result.err


def test_the_remedy_for_a_capability_lets_a_user_open_af_xdp(hosts, public_rove):
    assert findings(hosts[0].run(*AS_NOBODY, public_rove, "doctor", "--json", "-d", "udp:eth0"),
                    "capabilities", "ok")
    doctor = [public_rove, "doctor", "--json", "-d", "xdp:eth0"]
    finding, *_ = findings(hosts[0].run(*AS_NOBODY, *doctor, status=1), "capabilities", "problem")
    remedy = without_sudo(finding).replace("$(id -u)", "65534").replace("$(id -g)", "65534")
    shell = ["sh", "-c", "exec " + remedy.replace('"$SHELL"', '"$@"'), "sh"]
    assert findings(hosts[0].run(*shell, *doctor), "capabilities", "ok")
    hosts[0].start(*shell, public_rove, "pingpong", "-d", "xdp:eth0").wait_listening()


def test_the_remedies_for_a_port_mend_it(hosts):
    host, doctor = hosts[0], [ROVE, "doctor", "--json", "-d", "eth0"]
    host.ip("link set eth0 down", "address flush eth0")
    link, address = findings(host.run(*doctor, status=1), "port", "problem")
    host.run("sh", "-c", without_sudo(link))
    host.run("sh", "-c", without_sudo(address).replace("ADDRESS/LENGTH", prefix("ipv4", 1)))
    host.start("sh", "-c", f"until {ROVE} doctor -d eth0; do sleep 0.05; done").finish()


def test_an_absent_pci_device_is_a_problem(local):
    result = local.run(ROVE, "doctor", "--json", "-d", f"port:ff:1f.7,ip={prefix('ipv4', 1)}",
                       status=1)
    assert findings(result, "port", "problem")[0]["text"] == "there is no PCI device 0000:ff:1f.7"


def test_the_adapters_own_roce_is_found(model):
    assert findings(model().run(ROVE, "doctor", "--json", "-d", ADAPTER), "roce", "ok")
    host = model("--profile", "roce-on")
    [finding] = findings(host.run(ROVE, "doctor", "--json", "-d", ADAPTER, status=1), "roce")
    assert "devlink dev param set pci/0000:c6:00.0 name enable_roce" in finding["remedy"]
    assert len(findings(host.run(ROVE, "doctor", "--json"), "roce", "warning")) == 2
    tunnel = ADAPTER + ",vxlan=42@198.18.0.2"
    assert findings(host.run(ROVE, "doctor", "--json", "-d", tunnel), "roce", "ok")


def test_a_bonded_adapters_address_belongs_on_the_bond(model):
    host = model("--profile", "bond")
    result = host.run(ROVE, "doctor", "--json", "-d", "mlx5dv:mlx5_0", status=1)
    assert "dev hcabond0" in findings(result, "port", "problem")[0]["remedy"]


def test_rdma_cores_features_follow_its_release(model):
    host = model()
    release = int(host.run("pkg-config", "--modversion", "libmlx5").out.split(".")[2])
    found = findings(host.run(ROVE, "doctor", "--json"), "rdma-core")
    assert [each["status"] == "ok" for each in found] == [release >= n for n in (46, 50, 62)]


@pytest.fixture
def two_nodes(root, tmp_path):
    """A prefix for commands: CPU 1 is on node 1, whose 128 MiB of hugepages are free."""
    if not {0, 1} <= os.sched_getaffinity(0):
        pytest.skip("needs CPUs 0 and 1")
    for node in (0, 1):
        for name, text in {"cpulist": node, "cpumap": f"{1 << node:08x}",
                           "distance": "21 10" if node else "10 21",
                           "meminfo": f"Node {node} MemTotal: 65536 kB\nNode {node} MemFree: 9 kB",
                           "hugepages/hugepages-2048kB/nr_hugepages": 64 if node else 100,
                           "hugepages/hugepages-2048kB/free_hugepages": 64 if node else 3}.items():
            path = tmp_path / f"node/node{node}" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(f"{text}\n")
    return ["unshare", "--mount", "--net", "sh", "-ec",
            f'mount --bind {tmp_path}/node {NODES}; exec "$@"', "sh"]


def test_each_node_is_judged_and_far_cores_are_named(model, two_nodes):
    host, doctor = model(), f"{ROVE} doctor --json"
    result = host.run(*two_nodes, "taskset", "-c", "1", *doctor.split())
    short, enough = findings(result, "hugepages")
    assert short["text"].startswith("node 0 has 6 of 200 MiB free")
    assert short["remedy"] == "sudo dpdk-hugepages.py --node 0 --reserve 1224M"
    assert (enough["status"], enough["text"]) == ("ok", "node 1 has 128 of 128 MiB free")
    far = findings(result, "distance", "warning")[0]
    assert "mlx5_0 is on node 0" in far["text"] and "up to 21, against 10" in far["text"]
    mended = f"{far['remedy']} >&2; {doctor}"
    result = host.run(*two_nodes, "taskset", "-c", "1", "sh", "-c", mended)
    assert len(findings(result, "distance", "ok")) == 2


def mock_tool(directory, name, status=0):
    (directory / name).write_text(f'#!/bin/sh\necho {name} "$@"\nexit {status}\n')
    (directory / name).chmod(0o755)
    return ["sh", "-ec", 'mount -t tmpfs dev /dev; exec "$@"', "sh", "env", f"PATH={directory}"]


def test_reserve_raises_only_the_pools_that_are_smaller(local, two_nodes, tmp_path):
    doctor = [*two_nodes, *mock_tool(tmp_path, "dpdk-hugepages.py"), ROVE, "doctor"]
    assert "--reserve=" not in local.run(*doctor).err
    calls = re.findall("--reserve=.*", local.run(*doctor, "--reserve", "149M").err)
    assert calls == ["--reserve=153600K --node=1"]


def test_reserve_explains_each_failure(local, two_nodes, tmp_path, public_rove):
    def reserve(size, *before):
        return local.start(*before, public_rove, "doctor", "--reserve", size)

    assert "needs root" in complaint(reserve("150M", *AS_NOBODY))
    assert "--reserve" in complaint(reserve("lots"), 2)
    doctor = [*two_nodes, *mock_tool(tmp_path, "other")]
    assert "are available: ask for less" in complaint(reserve("8000G", *doctor))
    assert "nor hugeadm is on the PATH" in complaint(reserve("150M", *doctor))
    mock_tool(tmp_path, "hugeadm")
    assert "hugeadm found too little" in reserve("150M", *doctor).finish(1).err
    mock_tool(tmp_path, "dpdk-hugepages.py", status=1)
    assert "dpdk-hugepages.py failed" in reserve("150M", *doctor).finish(1).err


def test_the_directory_of_shm_is_checked(local, tmp_path):
    def run(directory, status):
        return local.run("env", f"ROVE_SHM_DIR={directory}", ROVE, "doctor", "--json", "-d", "shm",
                         status=status)

    assert findings(run(tmp_path / "new", 0), "port", "ok")
    assert findings(run(tmp_path / "no/parent", 1), "port", "problem")
    (tmp_path / "open").mkdir()
    (tmp_path / "open").chmod(0o777)
    assert findings(run(tmp_path / "open", 1), "port", "problem")
