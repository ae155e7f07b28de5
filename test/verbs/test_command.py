# SPDX-License-Identifier: BSD-3-Clause
"""rove run itself: its calls, and what it shows to programs that look around."""

import shutil

import pytest
from harness.host import BUILD, ROVE
from harness.pingpong import complaint
from harness.verbs import notices, rove_run, wait_asleep

PORT = "/sys/class/infiniband/rove0/ports/1"
UNUSED = "the program ended without opening rove0: does it need an option for RDMA?"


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


@pytest.mark.parametrize("options", [[], ["--eal="]])
def test_rove_stat_sees_a_program(local, options):
    server = wait_asleep(local.start(*rove_run(*options, "rping", "-s", "-p", 7471)))
    [process] = local.run(ROVE, "stat", "--json", "-p", server.popen.pid).json["processes"]
    [device] = process["devices"]
    assert (device["name"], device["listeners"][0]["port"]) == ("shm", 7471)


def test_the_program_keeps_its_flags_output_and_status(local):
    result = local.run(*rove_run("sh", "-c", 'echo "$@"; exit 7', "sh", "-d", "--help"), status=7)
    assert (result.out, result.err) == ("-d --help\n", f"rove run: {UNUSED}\n")


@pytest.mark.parametrize("script,said", [
    ("exec true", [UNUSED]), ("/bin/true; /bin/true", [UNUSED]), ("ibv_devinfo; exit", []),
    ("ibv_devinfo; exec true", [])])
def test_a_program_that_never_opens_rove0_is_told_of_once(local, tmp_path, script, said):
    local.env["TMPDIR"] = str(directory := tmp_path / "tmp")
    directory.mkdir()
    local.start(*rove_run("sh", "-c", "kill -9 $$")).finish(-9)
    assert notices(local.run(*rove_run("sh", "-c", script))) == said
    assert not list(directory.iterdir())


def test_an_unsupported_call_says_so_once_and_verbose_explains_every_failure(local):
    program = BUILD / "test/verbs/unsupported"
    said = notices(local.run(*rove_run(program)))
    assert len(said) == 3 and "QPs" in said[2]
    assert said[:2] == [f"rove0 does not support ibv_{call}()"
                        for call in ("alloc_null_mr", "import_pd")]
    assert notices(local.run(*rove_run("-v", program))) == 2 * [
        *said, "comp_vector must be below num_comp_vectors"]


def test_the_users_settings_for_middleware_are_kept(local):
    local.env.update(OMPI_MCA_pml="ob1", UCX_TLS="tcp")
    script = "echo $OMPI_MCA_pml $OMPI_MCA_pml_ucx_tls $UCX_TLS $UCX_NET_DEVICES"
    assert local.run(*rove_run("sh", "-c", script)).out == "ob1 any tcp\n"


def test_a_space_in_the_path_does_no_harm(local, public_rove, tmp_path):
    top = shutil.copytree(public_rove.parents[1], tmp_path / "two words")
    assert "rove0" in local.run(*rove_run("ibv_devices", rove=top / "app/rove")).out


def test_sysfs_the_device_node_and_rdma_link_know_rove0(user):
    script = (f"cat {PORT}/state {PORT}/gid_attrs/types/0; rdma link show rove0; "
              "test -c /dev/infiniband/uverbs_rove0")
    assert user.verbs("sh", "-ec", script).finish().out == (
        "4: ACTIVE\nRoCE v2\nlink rove0/1 state ACTIVE physical_state LINK_UP netdev lo\n")


@pytest.mark.parametrize("spec, threshold", [("shm", ""), ("lo,loss=0", "16k"), ("udp:lo", "16k")])
def test_ucx_reads_long_messages_through_udp_sockets(local, spec, threshold):
    script = "echo $UCX_RNDV_THRESH"
    assert local.run(*rove_run("-d", spec, "sh", "-c", script)).out.strip() == threshold
