# SPDX-License-Identifier: BSD-3-Clause
"""Every ICRC variant agrees with zlib's CRC-32 at every length and alignment."""

import os
import platform
import random
import subprocess
import zlib
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
BUILD = Path(os.environ["ROVE_BUILD"])
VECTORS = BUILD / "test/unit/icrc_vectors"
INPUT = random.Random(1).randbytes(4208)
SEED = 0x12345678
# The fields that the RoCEv2 annex masks, from the IP header on: for IPv4, then for IPv6.
MASKED = [(1, 8, 10, 11, 26, 27, 32), (1, 2, 3, 7, 46, 47, 52)]


def register(data, start):
    return ~zlib.crc32(data, ~start & 0xFFFFFFFF) & 0xFFFFFFFF


def with_ones(data, offsets):
    data = bytearray(data)
    for offset in offsets:
        data[offset] = 0xFF
    return data


def expected(name, length, argument):
    if name == "seal":
        head = with_ones(INPUT[100:100 + argument], (2, 3, 8))
        return register(head + INPUT[:length] + bytes(-length % 4), SEED)
    packet = with_ones(INPUT[8:8 + length], MASKED[argument])
    packet[0] |= 0x0F * argument
    return register(b"\xff" * 8 + packet, 0xFFFFFFFF)


def run(*command):
    return subprocess.run(command, input=INPUT, stdout=subprocess.PIPE, check=True,
                          timeout=200).stdout.decode().splitlines()


def check(*command):
    lines = [line.split() for line in run(*command)]
    assert len(lines) > 8000
    for name, *numbers in lines:
        length, argument, crc = map(int, numbers)
        assert crc == expected(name, length, argument), (name, length, argument)


@pytest.mark.parametrize("variant", run(VECTORS)[:-1])
def test_variant_agrees_with_zlib(variant):
    check(VECTORS, variant)


def test_best_variant_is_chosen():
    *usable, chosen = run(VECTORS)
    assert chosen == "chosen " + usable[0]


# A sanitizer's runtime does not run under qemu-user, and the plain build has run these.
if platform.machine() == "x86_64" and not os.environ.get("ROVE_SANITIZED"):

    def test_arm_variant_agrees_with_zlib(tmp_path):
        wire = ROOT / "lib/wire"
        compiler = ["aarch64-linux-gnu-gcc", "-O2", "-Wall", "-Wextra", "-Werror", f"-I{ROOT}/lib"]
        run(*compiler, "-march=armv8-a+crc", "-c", wire / "icrc_armv8.c", "-o", tmp_path / "arm.o")
        run(*compiler, "-static", Path(__file__).with_name("icrc_vectors.c"), wire / "icrc.c",
            wire / "icrc_portable.c", tmp_path / "arm.o", "-o", tmp_path / "vectors")
        best, *_ = run("qemu-aarch64", tmp_path / "vectors")
        assert best != "portable"
        check("qemu-aarch64", tmp_path / "vectors", best)

    @pytest.mark.parametrize("cpu, variant", [("Nehalem", "portable"), ("Westmere", "pclmulqdq"),
                                              ("SandyBridge", "avx")])
    def test_old_cpu_gets_a_variant_that_it_can_run(cpu, variant):
        assert run("qemu-x86_64", "-cpu", cpu, VECTORS)[-1] == "chosen " + variant

    def test_command_runs_on_the_oldest_cpu_that_dpdk_does():
        lines = run("qemu-x86_64", "-cpu", "Nehalem", BUILD / "app/rove", "pingpong", "-c",
                    "-d", "loop", "-n", "20")
        assert "Checked every byte of the 20 messages received" in lines
