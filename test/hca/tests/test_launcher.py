# SPDX-License-Identifier: BSD-3-Clause
"""test/hca/run: its options, its exit status, and what it leaves behind."""

import signal
import sys

import pytest

VIOLATION = 86
LEAK = """
import ctypes, sys
verbs = ctypes.CDLL("libibverbs.so.1")
verbs.ibv_get_device_list.restype = ctypes.POINTER(ctypes.c_void_p)
verbs.ibv_open_device.restype = ctypes.c_void_p
context = verbs.ibv_open_device(ctypes.c_void_p(verbs.ibv_get_device_list(None)[0]))
verbs.ibv_alloc_pd(ctypes.c_void_p(context))
sys.exit(int(sys.argv[1]))
"""


def leftovers(model):
    return list(model.directory.glob("hca-model-*/*"))


def test_the_status_is_the_commands_and_nothing_stays(model):
    assert model.run("sh", "-c", "exit 7").status == 7
    assert model.run("no-such-program").status == 127
    assert not leftovers(model)


def test_a_leak_at_exit_fails_the_run_even_behind_a_shell(model):
    result = model.run("sh", "-c", '"$@"; true', "sh", sys.executable, "-c", LEAK, "0")
    assert result.status == VIOLATION
    assert "leaked at exit: 1 PD" in result.err


def test_a_program_that_fails_keeps_its_own_status(model):
    assert model.run(sys.executable, "-c", LEAK, "3").status == 3


@pytest.mark.parametrize("profile, settings", [
    ("roce-off", "0 0 22"), ("roce-on", "1 0 22"), ("switchdev", "0 1 22"),
    ("no-sw-encap", "0 0 0"),
])
def test_profiles(model, profile, settings):
    script = "for name in roce switchdev encap_icm_log_size; do hca-model get mlx5_1 $name; done"
    assert model.run("--profile", profile, "sh", "-c", script).out.split() == settings.split()


def test_a_setting_is_for_one_adapter_or_both(model):
    script = "hca-model get mlx5_0 mtu; hca-model get mlx5_1 mtu"
    result = model.run("--set", "mtu=2000", "--set", "mlx5_1.mtu=9000", "sh", "-c", script)
    assert result.out.split() == ["2000", "9000"]


@pytest.mark.parametrize("arguments, words", [
    (["--profile", "fast", "true"], "no profile 'fast'"),
    (["--set", "colour=1", "true"], "no setting or counter 'colour'"),
    (["--set", "mtu=big", "true"], "not NAME=NUMBER"),
    (["--set", "mlx5_2.mtu=1", "true"], "no adapter 'mlx5_2'"),
    (["--tap", "mlx5_0", "true"], "not ADAPTER=INTERFACE"),
    (["--share", "a/b", "true"], "without a slash"),
    (["--capture", "/", "true"], "cannot capture"),
    ([], "usage:"),
])
def test_a_wrong_call_is_explained(model, arguments, words):
    result = model.run(*arguments)
    assert (result.status, leftovers(model)) == (2, [])
    assert words in result.err


def test_only_runs_with_the_same_name_share_adapters(model):
    model.start("cat")
    model.shared("hca-model", "set", "mlx5_0", "link=0")
    assert "PORT_DOWN" in model.shared("ibv_devinfo", "-d", "mlx5_1").out
    assert "PORT_ACTIVE" in model.run("ibv_devinfo", "-d", "mlx5_1").out


def test_a_signal_reaches_the_command(model):
    process = model.start("cat")
    process.signal(signal.SIGTERM)
    process.finish(128 + signal.SIGTERM)
    assert not leftovers(model)


def test_the_next_run_clears_up_after_a_killed_one(model):
    process = model.start("sh", "-c", "echo running; exec cat").wait_for_output("running")
    process.signal(signal.SIGKILL)
    model.finish(process, status=-signal.SIGKILL)
    model.run("true")
    assert not leftovers(model)
