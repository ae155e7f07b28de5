# SPDX-License-Identifier: BSD-3-Clause
"""rdma-core's own tests of mlx5 judge the model. They send multicast frames between two contexts
of one adapter."""

import os
import re

import pytest

from harness.model import Model, rdma_core_version
from harness.pyverbs import suite_command, verdicts_of

FILES = ["test_flow", "test_rss_traffic", "test_mlx5_dr", "test_mlx5_flow", "test_mlx5_raw_wqe",
         "test_mlx5_query_port", "test_mlx5_uar"]
CANNOT_PASS = {
    "test_set_matcher_layout": "the model has no match definers",
    "test_flow_meter": "the model has no meters",
    "test_metadata_modify_action": "the model neither sets nor copies the metadata registers",
    "test_dest_ib_port": "it expects frames back from the port it sends on, which is the uplink",
}
NEEDS_SWITCH, NEEDS_ROCE_OFF = "test_dest_vport", "test_roce_bth_match"
UPLINK_PORT = 3
# The tests use a rule without waiting for it, and leave their objects to the context's closing.
SETTINGS = ["--set", "instant_steering=1", "--set", "leak_check=0"]
# They look for the adapter in the host's sysfs, and then ask devlink about it.
SHOW_ADAPTER = """
    mount -t tmpfs none /sys/bus/pci/devices
    mkdir -p /sys/bus/pci/devices/0000:c6:00.0/infiniband/mlx5_0
    exec "$@"
"""


@pytest.fixture
def run(root, tmp_path):
    def run(options, devlink, words):
        """Returns the verdict and the reason for each test."""
        # Netlink does not know the model, so these two commands need stand-ins.
        for name, answer in ("rdma", "[]"), ("devlink", devlink):
            (tmp_path / name).write_text(f"#!/bin/sh\necho '{answer}'\n")
            (tmp_path / name).chmod(0o755)
        models.append(Model(tmp_path, *options.split(), *SETTINGS))
        process = models[0].start("env", f"PATH={tmp_path}:{os.environ['PATH']}", "unshare",
                                  "--mount", "sh", "-ec", SHOW_ADAPTER, "sh", *command, *words)
        return {name: rest for name, *rest in verdicts_of(process, status=None)}

    models = []
    with suite_command("mlx5_0") as command:
        yield run
    for model in models:
        model.close()


def assert_passed(verdicts):
    assert verdicts and {name: each for name, each in verdicts.items() if each[0] != "passed"} == {}


def test_steering_rss_and_raw_wqes(run):
    verdicts = run("--profile roce-on", "mode legacy value true", [f"{file}." for file in FILES])
    excused = "|".join([*CANNOT_PASS, NEEDS_SWITCH, NEEDS_ROCE_OFF])
    judged = {name: each for name, each in verdicts.items() if not re.search(excused, name)}
    assert_passed(judged)
    assert {name.split(".")[0] for name in judged} == set(FILES)


def test_forwarding_to_a_vport(run):
    assert_passed(run("--profile switchdev --set roce=1", "mode switchdev",
                      [f"--port={UPLINK_PORT}", NEEDS_SWITCH]))


# Debian 12's rdma-core has no such tests.
if rdma_core_version() >= 56:
    def test_matching_the_bth(run):
        assert_passed(run("--profile roce-off", "mode legacy value false", [NEEDS_ROCE_OFF]))
