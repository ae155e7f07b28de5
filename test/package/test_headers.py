# SPDX-License-Identifier: BSD-3-Clause
"""The public headers stand alone, and say which release they are."""

import re
from pathlib import Path

import pytest

from harness.host import ROVE

HEADERS = Path(__file__).parents[2] / "lib/include"


@pytest.mark.parametrize("header", sorted(path.name for path in HEADERS.glob("*.h")))
def test_a_header_may_be_included_alone(local, header):
    for compiler, language in (("cc", "c"), ("c++", "c++")):
        local.run(compiler, "-fsyntax-only", "-Wall", "-Werror", "-I", HEADERS, "-include", header,
                  "-x", language, "/dev/null")


def test_the_headers_have_the_version_of_the_library(local):
    macros = local.run("cc", "-E", "-dM", "-I", HEADERS, HEADERS / "rove.h").out
    parts = dict(re.findall(r"#define ROVE_VERSION_(\w+) (\d+)", macros))
    assert local.run(ROVE, "--version").out == "rove {MAJOR}.{MINOR}.{PATCH}\n".format(**parts)


def test_each_threading_rule_that_is_named_is_defined():
    defined = re.findall(r"^ \*     (\w+)  +\w", (HEADERS / "rove.h").read_text(), re.M)
    for header in HEADERS.glob("*.h"):
        assert set(re.findall(r"Threads: (\w+)\.", header.read_text())) <= set(defined)
