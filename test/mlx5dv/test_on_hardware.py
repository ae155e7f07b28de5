# SPDX-License-Identifier: BSD-3-Clause
"""on-hardware, briefly and on the model, which has to answer each question as it assumes."""

import re
from pathlib import Path

import pytest

from harness.model import Model

HERE = Path(__file__).parent
COMMAND = [HERE / "on-hardware", "--brief"]
LONGEST_RUN_S = 200


@pytest.fixture
def model(request, tmp_path):
    model = Model(tmp_path, "--profile", getattr(request, "param", "roce-off"),
                  "--set", "rx_wait_ms=500")
    yield model
    model.close()


def report_of(model, directory, *options, status=0):
    process = model.start(*COMMAND, *options, "-o", directory / "report", "mlx5_0", "mlx5_1")
    process.popen.wait(LONGEST_RUN_S)
    report = (directory / "report").read_text()
    print(report)
    process.finish(status)
    return report


def findings(report):
    return dict(re.findall(r"^\| `(.*?)` \| (.*?) \|", report, re.M))


def unsettled(report):
    assert "DIFFERS" not in report
    return {question for question, finding in findings(report).items() if finding == "not settled"}


def open_questions():
    """The first column of the manual's tables of them."""
    pages = "".join((HERE.parents[1] / "doc" / name).read_text()
                    for name in ("mlx5dv.md", "model.md"))
    sections = re.findall(r"^## (?:What only hardware can settle|Assumptions)$(.*?)(?=^#|\Z)",
                          pages, re.M | re.S)
    cells = re.findall(r"^\| (`.*?) \|", "".join(sections), re.M)
    return set(re.findall(r"`(.*?)`", "".join(cells)))


def test_the_report_answers_each_open_question_and_names_the_model(model, tmp_path):
    model.run("hca-model", "set", "mlx5_1", "mtu=2000")
    report = report_of(model, tmp_path, "--switch-roce")
    assert report.startswith("# net_mlx5dv on the model\n") and "not on hardware" in report
    assert set(findings(report)) == open_questions()
    assert unsettled(report) == {"switchdev-counters", "switchdev-reformat"}
    for driver in "net_mlx5dv", "mlx5_pci":
        row = re.search(rf"^\| {driver} \| defaults \|(.*)\|$", report, re.M)[1]
        assert all(float(figure) > 0 for figure in row.split("|"))
    settings = model.counters(1)
    assert (settings["mtu"], settings["roce"]) == (2000, 0)


@pytest.mark.parametrize("model", ["switchdev"], indirect=True)
def test_a_run_in_switchdev_mode_answers_the_rest(model, tmp_path):
    report = report_of(model, tmp_path)
    assert not [question for question in unsettled(report) if question.startswith("switchdev")]


def test_a_cable_that_carries_nothing_ends_the_run_with_a_report(model, tmp_path):
    model.run("hca-model", "set", "mlx5_1", "rx_error=4")
    report = report_of(model, tmp_path, status=1)
    assert "No frame went from mlx5_0 to mlx5_1" in report
    assert set(findings(report).values()) == {"not settled"}


@pytest.mark.parametrize("arguments, cause", [
    (["mlx5_0", "mlx5_7"], "there is no verbs device mlx5_7; there are: mlx5_0 mlx5_1"),
    (["mlx5_0", "mlx5_0"], "have to be two ports"),
    (["-o", "/nowhere/report", "mlx5_0", "mlx5_1"], "cannot write /nowhere/report"),
])
def test_a_wrong_call_is_refused(model, arguments, cause):
    assert cause in model.run(*COMMAND, *arguments, status=2).err
