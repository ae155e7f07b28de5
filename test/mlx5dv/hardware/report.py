# SPDX-License-Identifier: BSD-3-Clause
"""Writes what on-hardware has found, as Markdown."""

import platform
import re
from pathlib import Path

from .ports import Refusal, output_of
from .survey import TOP

SWITCH = "needs the adapter's own RoCE {}: add --switch-roce"
SWITCHDEV = "needs a run in switchdev mode"
STEERING = "needs software steering, which rdma-core before 46 has only with RoCE on"
# doc/mlx5dv.md and doc/model.md use these names. With each, what may have kept it from an answer.
QUESTIONS = {
    "speed": "", "barriers": "", "blueflame": "", "generation": "",
    "port-4791-roce-on": SWITCH.format("on"), "port-4791-roce-off": SWITCH.format("off"),
    "steering-roce-on": SWITCH.format("on"), "steering-roce-off": SWITCH.format("off"),
    "encap-icm": STEERING, "encap-fields": STEERING, "atomic-change": STEERING,
    "steering-cache": STEERING, "egress-scope": STEERING,
    "switchdev-counters": SWITCHDEV, "switchdev-reformat": SWITCHDEV, "queue-state": "",
    "too-long": "", "added-addresses": "", "equal-root-rules": "", "multicast-order": "",
    "multicast-loopback": "", "decap-without-tunnel": "needs a root rule that decapsulates",
    "cqe-compression": "",
}
COLUMNS = {"median_us": "Median latency, µs", "p99_us": "99th percentile",
           "sent_mpps_60": "60 bytes: Mpps sent", "received_mpps_60": "Received",
           "sent_mpps_1514": "1514 bytes: Mpps sent", "received_mpps_1514": "Received"}
LOG_LINES = 200


def table(heading, rows):
    def line(cells):
        return "| " + " | ".join(" ".join(str(cell).split()).replace("|", "\\|")
                                 for cell in cells) + " |"

    return "\n".join([line(heading), "|---" * len(heading) + "|", *map(line, rows)])


def version(*command):
    try:
        return output_of(*command).strip()
    except Refusal:
        return "unknown"


def machine():
    cpu = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.M)
    return [("CPU", f"{platform.machine()} {cpu[1] if cpu else ''}"),
            ("Linux", platform.release()),
            ("DPDK", version("pkg-config", "--modversion", "libdpdk")),
            ("libmlx5", version("pkg-config", "--modversion", "libmlx5")),
            ("Rove", version("git", "-c", f"safe.directory={TOP}", "-C", str(TOP), "describe",
                             "--always", "--dirty"))]


def answers(survey):
    return [(f"`{name}`", *survey.answers.get(name, ["not settled", why or "see the failures"]))
            for name, why in QUESTIONS.items()]


def failure(title, output):
    lines = output.splitlines()[-LOG_LINES:]
    return f"### {title}\n\n" + "\n".join(f"    {line}" for line in lines)


def markdown(survey):
    if survey.on_model:
        opening = ["# net_mlx5dv on the model",
                   "**This ran on Rove's model of an adapter, and not on hardware.** It settles no "
                   "question, and its times say nothing about an adapter."]
    else:
        opening = ["# net_mlx5dv on an adapter",
                   "Only the logs of failures may hold names or addresses of this machine."]
    sender, receiver = survey.facts
    return "\n\n".join([
        *opening,
        "## The machine",
        table(["", ""], [*machine(), ("Device arguments", survey.options.devargs or "none")]),
        table(["", "Sender", "Receiver"], [(key, sender[key], receiver[key]) for key in sender]),
        "## Questions",
        "doc/mlx5dv.md and doc/model.md say what each assumes.",
        table(["Question", "Finding", "What was seen"], answers(survey)),
        "## Measurements",
        f"One queue and one lcore at each end, bursts of 32, and {survey.seconds} s for each "
        "figure. Latency is that of a lone frame, from before its transmit call to after its "
        "receive call.",
        table(["Driver", "Arguments", *COLUMNS.values()],
              [(driver, variant or "defaults", *(result[key] for key in COLUMNS))
               for (driver, variant), result in survey.measurements.items()]),
        "## Tests",
        "Those that inject faults need the model, and are skipped.",
        table(["", "Passed", "Failed", "Skipped"],
              [(title, count["passed"], count["failed"], count["skipped"])
               for title, count in survey.tests.items()]),
        "## Failures",
        *([failure(*each) for each in survey.failures] or ["None."]),
    ]) + "\n"
