# SPDX-License-Identifier: BSD-3-Clause
"""The build keeps the recorded ABI, and each kind of break would be seen."""

import shutil
from pathlib import Path

import pytest

from harness.host import BUILD

TOP = Path(__file__).parents[2]
ABI = [TOP / "tools/abi", "--build", BUILD]


def changed_source(directory, file, old, new):
    for part in ("lib/include", "drivers/net/mlx5dv"):
        shutil.copytree(TOP / part, directory / part)
    shutil.copy(TOP / "lib/abi.txt", directory / "lib")
    path = directory / "lib" / file
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))
    return "--source", directory


def test_the_build_keeps_the_recorded_abi(local):
    local.run(*ABI, "check")


def test_the_shared_library_does_not_need_itself(local):
    """If it did, a program that links librove.a would need it too: see lib/mem/hooks/weak.h."""
    listing = local.run("nm", "-D", BUILD / "lib/librove.so").out
    rows = [line.split() for line in listing.splitlines()]
    hooks = {name for *_, kind, name in rows if kind == "T" and "@GLIBC" in name}
    assert hooks and not hooks & {name for *_, kind, name in rows if kind == "U"}


@pytest.mark.parametrize("file, old, new, broken", [
    ("include/rove_mr.h", "uint32_t length;\n\tuint32_t lkey;", "uint32_t lkey, length;",
     "struct rove_sge.lkey at 12"),
    ("include/rove_mr.h", "uint32_t lkey;", "uint32_t lkey, more;", "struct rove_sge has 16 bytes"),
    ("include/rove_mr.h", "MW_BIND = 1 << 4", "MW_BIND = 1 << 7", "ROVE_ACCESS_MW_BIND = 16"),
    ("include/rove_cq.h", "uint32_t cqe);", "uint64_t cqe);", "function rove_cq_resize"),
    ("include/rove_ud.h", "GRH_SIZE 40", "GRH_SIZE 20", "macro ROVE_GRH_SIZE = 40"),
    ("abi.txt", "symbol rove_poll@", "symbol rove_gone@", "symbol rove_gone@ROVE_1"),
    ("include/rove_mr.h", "uint32_t reserved;", "uint32_t replaced; uint64_t appended;", None),
])
def test_a_change_is_judged(local, tmp_path, file, old, new, broken):
    source = changed_source(tmp_path, file, old, new)
    lines = local.run(*ABI, "check", *source, status=int(bool(broken))).out.splitlines()
    verdict = "broken: " if broken else "added: "
    assert any(line.startswith(verdict) and (broken or "appended") in line for line in lines)


def test_a_new_version_is_no_break(local, tmp_path):
    local.run(*ABI, "check", *changed_source(tmp_path, "include/rove.h", "_MINOR ", "_MINOR 1"))


@pytest.mark.parametrize("old, new, status", [
    ("macro ROVE_GRH_SIZE = 40\n", "", 0),
    ("ROVE_GRH_SIZE = 40", "ROVE_GRH_SIZE = 20", 1),
    (" in librove.so.1", " in librove.so.0", 0),
], ids=["addition", "break", "new soname"])
def test_a_break_is_recorded_only_with_a_new_soname(local, tmp_path, old, new, status):
    local.run(*ABI, "record", *changed_source(tmp_path, "abi.txt", old, new), status=status)
    assert (old in (tmp_path / "lib/abi.txt").read_text()) == (status == 0)
