# SPDX-License-Identifier: BSD-3-Clause
"""A wrong flag, device, address or size gets one line with the cause and the remedy."""

import os
import re
import shlex
from pathlib import Path

import pytest
from harness.host import AS_NOBODY, ROVE, SANITIZED
from harness.pingpong import complaint

WRONG_CALLS = {
    "-z": r"no option -z.*--help",
    "--colour": r"no option --colour.*--help",
    "--chk=yes": r"--chk=yes.*--help",
    "-s": r"-s \(--size\) needs a value",
    "-s ''": r"--size.*such as 4096, 4k or 4KiB",
    "-s 4x": r"'4x'.*such as 4096, 4k or 4KiB",
    "-s 1.5k": r"'1.5k'.*whole bytes",
    "-s -1": r"'-1'.*whole bytes",
    "-s 2147483649": r"from 0 to 2147483648",
    "-s 17179869184G": r"from 0 to 2147483648",
    "-m 1500": r"1500.*256, 512, 1024, 2048 or 4096",
    "-m 8192": r"8192.*256, 512, 1024, 2048 or 4096",
    "-n 0": r"--iters.*from 1 to",
    "-n 10x": r"--iters.*whole number",
    "-p 0": r"--port.*from 1 to 65535",
    "-p 65536": r"--port.*from 1 to 65535",
    "-r 0": r"--rx-depth.*from 1 to",
    "-l 16": r"--sl.*from 0 to 15",
    "-P": r"prefetch is valid only.*add -o or -O",
    "-o -j": r"device memory can't be on demand.*leave out -j",
    "-i 2": r"--ib-port.*only port 1",
    "-g 2": r"no GID 2.*from 0 to 1",
    "localhost ::1": r"both given as the host: give one",
    "-d loop localhost": r"loop runs both ends.*leave out 'localhost'",
    "'no host'": r"cannot find the host 'no host'.*IP address",
    "-d nothing0": r"no device or network interface 'nothing0'.*use shm, loop",
    "-d tcp:x": r"unknown device 'tcp:x'.*use shm",
    "-d 'a\nb:'": r"unknown device 'a\?b:'",
    "-d " + "x" * 100: r"too long",
    "-d shm:": r"shm name.*1 to 32 letters",
    "-d shm:../x": r"shm name '../x'.*1 to 32 letters",
    "-d shm,colour=red": r"unknown device option 'colour'.*capture, loss",
    "-d shm,loss": r"loss=.*fraction from 0 to 1",
    "-d shm,loss=2": r"loss=2.*fraction from 0 to 1",
    "-d shm,dup=nan": r"dup=nan.*fraction from 0 to 1",
    "-d shm,cc=no": r"cc=no.*on or off",
    "-d shm,seed=-1": r"seed=-1.*whole number",
    "-d shm,vlan=4095": r"vlan=4095.*from 1 to 4094",
    "-d shm,mtu=100": r"mtu=100.*from 340",
    "-d shm,capture=": r"capture=.*a file name",
    "-d shm,ip=198.18.0.1/24": r"does not take ip=.*automatic",
    "-d lo,vlan=5": r"does not take vlan=.*use 'ip'",
    "-d loop,mtu=1500 -m 4096": r"path MTU 4096 does not fit.*use 1024",
    "-d port:net_null0": r"needs an address.*ip=",
    "-d port:net_null0,ip=198.18.0.1": r"ip=198.18.0.1 is wrong.*prefix length",
    "-d port:net_null0,ip=198.18.0.256/24": r"is wrong.*prefix length",
    "-d port:net_null0,ip=198.18.0.1/33": r"is wrong.*prefix length",
    "-d port:net_null0,ip=ff02::1/64": r"is wrong.*unicast",
    "-d port:net_null0,ip=198.18.0.1/24,gw=x": r"gw=x is wrong.*unicast",
    "-d port:nothing0,ip=198.18.0.1/24": r"no port 'nothing0'.*--vdev",
    "-d loop --eal=colour": r"'colour' is not an EAL option",
    "-d loop '--eal=-l 0'": r"loop needs two lcores",
}


@pytest.mark.parametrize("arguments", WRONG_CALLS, ids=lambda text: text[:40])
def test_a_wrong_call_is_explained(local, arguments):
    process = local.pingpong(*shlex.split(arguments))
    assert re.search(WRONG_CALLS[arguments], complaint(process, 2))
    assert "iters in" not in process.read("stdout")


def test_a_shm_directory_that_others_can_enter_is_refused(local):
    Path(local.env["ROVE_SHM_DIR"]).chmod(0o711)
    assert "only you can use: set ROVE_SHM_DIR" in complaint(local.pingpong())


def test_a_driver_that_cannot_load_is_explained(local, tmp_path):
    (tmp_path / "libmlx4.so.1").touch()
    local.env["LD_LIBRARY_PATH"] = str(tmp_path)
    line = local.run(ROVE, "pingpong", "-d", "loop", status=1).err.splitlines()[-1]
    assert "its drivers and their libraries" in line and "libmlx4" in line


def test_a_wrong_eal_option_is_named(local):
    """The EAL writes this past its log, with its usage."""
    *theirs, ours = local.pingpong("-d", "loop", "--eal=--colour").finish(2).err.splitlines()
    assert "'--colour'" in theirs[0] and "check the EAL arguments" in ours


def test_too_little_memory_is_explained(local):
    if SANITIZED:  # its shadow memory would not fit under a limit on address space
        local.env["ASAN_OPTIONS"] = "allocator_may_return_null=1:max_allocation_size_mb=1024"
    limit = [] if SANITIZED else ["prlimit", f"--as={2 << 30}"]
    result = local.run(*limit, ROVE, "pingpong", "-s", "2G", "--eal=--no-huge", status=1)
    assert re.search(r"too little memory for a buffer .*ulimit -v\n$", result.err)


@pytest.mark.parametrize("driver, capability", [("net_tap", "ADMIN"), ("net_af_packet", "RAW")])
def test_a_virtual_port_needs_permission(local, public_rove, driver, capability):
    user = AS_NOBODY if os.geteuid() == 0 else []
    line = complaint(local.start(*user, public_rove, "pingpong", f"--eal=--vdev={driver}0",
                                 "-d", f"port:{driver}0,ip=198.18.0.1/24"))
    assert f"run as root or with CAP_NET_{capability}" in line


def test_the_eal_gives_its_help(local):
    assert "--no-huge" in local.pingpong("--eal=--help").finish().out
