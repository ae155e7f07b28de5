# SPDX-License-Identifier: BSD-3-Clause
"""rove run itself: its calls, and what it shows to programs that look around."""

import shutil

import pytest
from harness.host import ROVE
from harness.pingpong import complaint
from harness.verbs import notices, rove_run, wait_asleep

PORT = "/sys/class/infiniband/rove0/ports/1"


@pytest.mark.parametrize("arguments,status,words", [
    ([], 2, "name a program"), (["--wrong", "true"], 2, "--wrong"),
    (["-d", "shm,loss=much", "true"], 2, "loss"), (["-d", "absent0", "true"], 2, "xdp:"),
    (["-d", "loop,loss=1%", "true"], 2, "use shm"),
    (["/absent"], 1, "cannot run /absent")])
def test_a_wrong_call_is_explained(local, arguments, status, words):
    assert words in complaint(local.start(*rove_run(*arguments)), status)


def test_the_help_names_each_kind_of_device(local):
    text = local.run(*rove_run("--help")).out
    assert all(kind in text for kind in ("shm", "xdp:", "mlx5dv:", "port:"))


def test_rove_stat_says_how_to_reach_a_program(local):
    def stat(*options):
        server = wait_asleep(local.start(*rove_run(*options, "rping", "-s", "-p", 0)))
        return local.start(ROVE, "stat", "-p", server.popen.pid)

    assert "'rove run --eal='" in complaint(stat())
    assert "shm" in stat("--eal=").finish().out


def test_the_program_keeps_its_flags_output_and_status(local):
    result = local.run(*rove_run("sh", "-c", 'echo "$@"; exit 7', "sh", "-d", "--help"), status=7)
    assert (result.out, result.err) == ("-d --help\n", "")


def test_verbose_says_why_a_call_fails(local):
    command = ["ibv_uc_pingpong", "-p", 0]
    assert not notices(local.run(*rove_run(*command), status=1))
    assert notices(local.run(*rove_run("-v", *command), status=1)) == [
        "rove0 has only RC and UD QPs"]


def test_a_space_in_the_path_does_no_harm(local, public_rove, tmp_path):
    top = shutil.copytree(public_rove.parents[1], tmp_path / "two words")
    assert "rove0" in local.run(*rove_run("ibv_devices", rove=top / "app/rove")).out


def test_sysfs_the_device_node_and_rdma_link_know_rove0(user):
    script = (f"cat {PORT}/state {PORT}/gid_attrs/types/0; rdma link show rove0; "
              "test -c /dev/infiniband/uverbs_rove0")
    assert user.verbs("sh", "-ec", script).finish().out == (
        "4: ACTIVE\nRoCE v2\nlink rove0/1 state ACTIVE physical_state LINK_UP netdev lo\n")
