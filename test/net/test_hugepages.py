# SPDX-License-Identifier: BSD-3-Clause
"""Rove uses hugepages when there are some, and gives them back."""

import shutil
import signal
from pathlib import Path

import pytest
from harness.host import AS_NOBODY, BUILD, ROVE, SANITIZED
from harness.pingpong import FOR_EVER, NOTE, free_port, verified
from harness.pyverbs import suite_command, verdicts_of
from harness.verbs import rove_run

POOL = Path("/sys/kernel/mm/hugepages/hugepages-2048kB")
NODES = Path("/sys/devices/system/node")


def pages(kind):
    return int((POOL / f"{kind}_hugepages").read_text())


@pytest.fixture
def reserve(root):
    """Adds 2 MiB pages to the machine's pool until the test ends."""
    if not POOL.exists():
        pytest.skip("the kernel has no 2 MiB hugepages")
    before = pages("nr")

    def add(count):
        (POOL / "nr_hugepages").write_text(str(before + count))
        if pages("nr") < before + count:
            pytest.skip("memory is too fragmented for hugepages")

    yield add
    (POOL / "nr_hugepages").write_text(str(before))


def test_hugepages_are_used_and_a_killed_process_returns_them(reserve, local):
    reserve(64)
    free = pages("free")
    process = local.pingpong("-d", "loop", "-e", "-s", "8M", "-n", FOR_EVER)
    process.wait_for_output("remote address")
    assert int(process.status_field("HugetlbPages")) >= 4 * 8 * 1024, "two buffers at each end"
    process.signal(signal.SIGKILL)
    assert process.finish(-signal.SIGKILL).err == ""
    assert pages("free") >= free


def test_a_buffer_too_large_for_them_takes_ordinary_memory(reserve, local):
    reserve(32)
    assert verified(local.pingpong("--json", "-c", "-d", "loop", "-s", "40M", "-n", 1), 1)[
        "hugepages"]


def test_an_ordinary_user_gets_them_too(reserve, local, public_rove):
    reserve(32)
    process = local.start(*AS_NOBODY, public_rove, "pingpong", "--json", "-c", "-d", "loop")
    assert verified(process)["hugepages"] and NOTE not in process.read("stderr")


@pytest.mark.parametrize("count", [1, 16, 20])
def test_a_process_runs_on_what_others_have_left(reserve, local, count):
    reserve(count)
    for _ in range(2):
        local.pingpong("-d", "loop", "-e", "-n", FOR_EVER).wait_for_output("remote address")
    verified(local.pingpong("--json", "-c", "-e", "-d", "loop"))


@pytest.mark.parametrize("count", [16, 20, 40])
def test_processes_that_race_for_too_few_all_run(reserve, local, count):
    reserve(count)
    flags = ["-d", "port:net_null0,ip=198.18.0.1/24", "--eal=--vdev=net_null0,no-rx=1"]
    crowd = [local.pingpong(*flags, "-p", free_port()) for _ in range(5)]
    for process in crowd:
        process.wait_listening()
    assert {process.read("stderr").strip() for process in crowd} == {"", NOTE}


def test_the_doctor_reserves_and_mounts(reserve, local):
    if not shutil.which("dpdk-hugepages.py") or len(list(NODES.glob("node*"))) > 1:
        pytest.skip("needs dpdk-hugepages.py, and one NUMA node")
    wanted = pages("nr") + 20
    report = local.run("unshare", "--mount", "sh", "-ec", "umount -a -t hugetlbfs; mount -t tmpfs "
                       f"dev /dev; {ROVE} doctor --json --reserve {2 * wanted}M").json
    assert pages("nr") == wanted
    assert [(each["check"], each["status"]) for each in report["findings"][:2]] == [
        ("hugepages", "ok"), ("hugetlbfs", "ok")]


if not SANITIZED and (BUILD / "lib/verbs/librove-verbs.so").exists():
    def test_the_cases_of_pyverbs_that_need_hugepages_pass(reserve, local):
        reserve(8)
        with suite_command("rove0") as suite:
            process = local.start(*rove_run(*suite, "_huge_page_traffic", "_rc_huge_"))
            verdicts = verdicts_of(process)
        assert any(name.startswith("test_parent_domain.") for name, _, _ in verdicts)
        assert {verdict for _, verdict, _ in verdicts} == {"passed"}
