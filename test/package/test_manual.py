# SPDX-License-Identifier: BSD-3-Clause
"""The generated pages and completion leave nothing out."""

import re
from pathlib import Path

import pytest

from harness.host import BUILD, ROVE

DOC = BUILD / "doc"
HEADERS = Path(__file__).parents[2] / "lib/include"


def words(text):
    return set(re.findall(r"[-\w]+", text))


def rendered(host, page):
    return re.sub(".\b", "", host.run("mandoc", "-Tascii", "-Owidth=1000", page).out)


def complete(host, line):
    script = 'source "$0"; COMP_LINE=$1 COMP_POINT=${#1}; _rove; echo "${COMPREPLY[*]}"'
    return host.run("bash", "-c", script, DOC / "rove", line).out.split()


def test_the_pages_are_well_formed(local):
    pages = [page for page in DOC.glob("man?/*") if not page.read_text().startswith(".so")]
    local.run("mandoc", "-Tlint", "-Wwarning", *pages)


def test_each_exported_function_has_a_page_that_declares_it(local):
    symbols = local.run("nm", "--dynamic", "--defined-only", BUILD / "lib/librove.so").out
    functions = re.findall(r" T (\w+)(?!\w|@+GLIBC_)", symbols)  # the others are hooks on glibc
    assert "rove_poll" in functions
    for function in functions:
        page = (DOC / f"man3/{function}.3").read_text().split()[1]
        assert f"{function}(" in (DOC / page).read_text()


def test_the_reference_has_each_word_of_the_headers(local):
    markup = words("SPDX-License-Identifier BSD-3-Clause ifndef define endif ifdef __cplusplus "
                   "extern C pragma GCC visibility push pop default Include param return")
    markdown = words((DOC / "reference.md").read_text())
    for header in HEADERS.glob("*.h"):
        text = re.sub(r"^(#include .*|struct \w+;|/\* .*)$", "", header.read_text(), flags=re.M)
        wanted = words(text) - markup - {header.stem.upper() + "_H"}
        assert not wanted - words(rendered(local, DOC / f"man3/{header.stem}.3"))
        assert not wanted - markdown


def test_each_command_has_its_help_in_a_page_and_its_options_completed(local):
    commands = [word for word in complete(local, "rove ") if not word.startswith("-")]
    assert {"pingpong", "run"} < set(commands)
    for command in commands:
        text = local.run(ROVE, command, "--help").out
        assert words(text) - words(rendered(local, DOC / f"man1/rove-{command}.1")) == {"Usage"}
        offered = {word.rstrip("=") for word in complete(local, f"rove {command} --")}
        assert offered == set(re.findall(r"--\w[-\w]*", text))


@pytest.mark.parametrize("line, offers", [
    ("rove pi", ["pingpong"]),
    ("rove perf read", ["read-lat", "read-bw"]),
    ("rove perf -d shm atomic-b", ["atomic-bw"]),
    ("rove perf send-bw --atomic_type=C", ["CMP_AND_SWAP"]),
    ("rove pingpong -m 2", ["256", "2048"]),
    ("rove pingpong --ib-dev=sh", ["shm"]),
    ("rove pingpong -d xdp:lo", ["lo"]),
    ("rove pingpong --si", ["--size="]),
    ("rove run -v dpdk-testp", ["dpdk-testpmd"]),
    ("rove run ibv_devinfo --ver", []),
])
def test_completion(local, line, offers):
    assert set(complete(local, line)) == set(offers)


def test_no_link_of_the_manual_leads_out_of_it():
    """Only doc/ is installed."""
    for page in (HEADERS.parents[1] / "doc").glob("*.md"):
        for target in re.findall(r"\]\(([^):#]+)[#)]", page.read_text()):
            assert not target.startswith("..") and (page.parent / target).exists(), page
