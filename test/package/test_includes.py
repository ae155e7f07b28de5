# SPDX-License-Identifier: BSD-3-Clause
"""The linter of includes tells those that keep the order of folders from those that break it."""

import subprocess
from pathlib import Path

import pytest

TOOL = Path(__file__).parents[2] / "tools/check-includes"


@pytest.mark.parametrize("source, name, header, complaint", [
    ("lib/host/a.c", '"wire/b.h"', "lib/wire/b.h", ""),
    ("lib/wire/a.h", '"host/b.h"', "lib/host/b.h", "lib/host is above lib/wire"),
    ("lib/net/a.c", '"../cc/b.h"', "lib/cc/b.h", "lib/cc is above lib/net"),
    ("lib/new/a.c", '"os/b.h"', "lib/os/b.h", "in no table"),
    ("lib/transport/ud/a.c", '"transport/rc/b.h"', "lib/transport/rc/b.h", "may share only"),
    ("lib/link/shm/a.c", '"link/b.h"', "lib/link/b.h", ""),
    ("lib/link/mlx5dv/a.c", "<rte_pmd_mlx5dv.h>", "drivers/net/mlx5dv/rte_pmd_mlx5dv.h", ""),
    ("lib/link/mlx5dv/a.c", "<rxq.h>", "drivers/net/mlx5dv/rxq.h", "not a part of librove"),
    ("lib/verbs/a.c", '"os/b.h"', "lib/os/b.h", "may include only"),
    ("lib/channel/a.c", '"diag/error.h"', "lib/diag/error.h", "may include only"),
    ("app/run/a.c", "<rove.h>", "lib/include/rove.h", ""),
    ("app/run/a.c", '"../../lib/verbs/b.h"', "lib/verbs/b.h", "may include only"),
    ("drivers/net/mlx5dv/a.c", "<rove.h>", "lib/include/rove.h", "may include only"),
])
def test_an_include(tmp_path, source, name, header, complaint):
    for path, text in (source, f"#include {name}\n"), (header, ""):
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text(text)
    result = subprocess.run([TOOL, source], cwd=tmp_path, capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (bool(complaint), "")
    assert complaint in result.stdout
