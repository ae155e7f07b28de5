# SPDX-License-Identifier: BSD-3-Clause
"""Runs the experiments, the tests and the measurements of on-hardware, and keeps what they find."""

import json
import os
import re
import signal
import subprocess
from collections import Counter
from contextlib import suppress
from pathlib import Path

from .ports import ON_MODEL, Port, Refusal, borrowed, roce_switched

TOP = Path(__file__).resolve().parents[3]
SOURCES = TOP / "test/mlx5dv"
BUILD = Path(os.environ.get("ROVE_BUILD", TOP / "build")).resolve()
PROGRAMS = BUILD / "test/mlx5dv"
DRIVER = BUILD / "drivers/net/mlx5dv/librte_net_mlx5dv.so"
LONGEST_PROGRAM_S = 1800
HUGEPAGES = 256
REPLACEMENT_TEST = "a_rule_replaced_under_traffic_spoils_no_packet"
OURS, DPDKS = "net_mlx5dv", "mlx5_pci"
# Each driver with its defaults, and with the arguments whose best default is not known.
VARIANTS = [(OURS, ""), (OURS, "tx_inline=128"), (OURS, "tx_blueflame=0"),
            (OURS, "tx_multi_packet=0"), (OURS, "rx_compress=0"),
            (DPDKS, ""), (DPDKS, "txqs_min_inline=0")]


def execute(command, **env):
    """Returns the exit status and all the output. Nothing that the command started outlives it."""
    process = subprocess.Popen(command, env=os.environ | env, text=True, errors="replace",
                               stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                               stderr=subprocess.STDOUT, start_new_session=True)
    try:
        with suppress(subprocess.TimeoutExpired):
            process.communicate(timeout=LONGEST_PROGRAM_S)
    finally:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGTERM)
    output = process.communicate()[0]
    return process.returncode, output


class Survey:
    def __init__(self, options):
        self.options = options
        self.on_model = ON_MODEL
        self.ports = [Port(options.sender), Port(options.receiver)]
        self.seconds = 0.02 if options.brief else 2
        self.facts = []
        self.answers = {}  # For each question: the finding, and what was seen.
        self.tests = {}
        self.measurements = {}
        self.failures = []

    def fail(self, title, output):
        self.failures.append((title, output))

    def prepare(self):
        if os.geteuid() != 0 and not ON_MODEL:
            raise Refusal("run it as root")
        for port in self.ports:
            port.check_unused()
        if not self.options.brief:
            for step in (["install-packages", "build", "harness", "model", "test"],
                         ["build", BUILD, "all"]):
                if subprocess.run([TOP / "tools" / step[0], *step[1:]]).returncode != 0:
                    raise Refusal(f"tools/{step[0]} failed")
        if not (PROGRAMS / "hardware/questions").exists():
            raise Refusal("the tests are not built: leave --brief out")
        self.facts = [port.facts() for port in self.ports]
        if len({facts["Its own RoCE"] for facts in self.facts}) > 1:
            raise Refusal("only one of the ports has its own RoCE on: make them alike")

    def devargs(self):
        roce = "allow_roce=1" if self.ports[1].roce_is_on() else ""
        return ",".join(filter(None, [self.options.devargs, roce]))

    def run_tests(self, title, *command, only="*"):
        """Returns the verdict for each test."""
        print(title, flush=True)
        env = {"MLX5DV_DEVARGS": devargs} if (devargs := self.devargs()) else {}
        status, output = execute(command, MLX5DV_SENDER=self.ports[0].name,
                                 MLX5DV_RECEIVER=self.ports[1].name, ROVE_BUILD=str(BUILD),
                                 TEST_FILTER=only, CMOCKA_MESSAGE_OUTPUT="TAP",
                                 PYTHONDONTWRITEBYTECODE="1", **env)
        for question, *answer in re.findall(r"^# answer\|(.*?)\|(.*?)\|(.*)", output, re.M):
            if self.answers.get(question, ["not settled"])[0] == "not settled":
                self.answers[question] = answer
        # pytest's marks of progress come before its lines of TAP.
        verdicts = {name: "skipped" if "# SKIP" in rest else "failed" if failed else "passed"
                    for failed, rest, name in
                    re.findall(r"^[.sFE]*(not )?ok \d+ ((?:- |# SKIP )(\S+).*)", output, re.M)}
        self.tests[title] = Counter(verdicts.values())
        if status != 0 or not verdicts:
            self.fail(title, f"{output}\nexit status {status}")
        return verdicts

    def ask(self):
        state = f"RoCE {'on' if self.ports[1].roce_is_on() else 'off'}"
        questions = PROGRAMS / "hardware/questions"
        if self.run_tests(f"The cable, {state}", questions, only="cable") != {"cable": "passed"}:
            raise Refusal(f"No frame went from {self.ports[0].name} to {self.ports[1].name}.")
        self.run_tests(f"The experiments, {state}", questions)
        verdict = self.run_tests(f"Replacing a rule, {state}", PROGRAMS / "test_egress",
                                 only=REPLACEMENT_TEST).get(REPLACEMENT_TEST)
        if verdict in ("passed", "failed") and "steering-cache" in self.answers and \
                self.answers["steering-cache"][0] != "not settled":
            self.answers["atomic-change"] = ["as assumed" if verdict == "passed" else "DIFFERS",
                                             f"the test {REPLACEMENT_TEST} {verdict}"]

    def test_driver(self):
        for source in sorted(SOURCES.glob("test_*.c")):
            wrapper = [SOURCES / "with-hugepages", "80"] if source.stem == "test_heap" else []
            self.run_tests(source.stem, *wrapper, PROGRAMS / source.stem)
        self.run_tests("test_testpmd", "pytest-3", "--tap", "-q", "--tb=short", "-p",
                       "no:cacheprovider", SOURCES / "test_testpmd.py")

    def measure(self, driver, variant):
        title = f"Measuring {driver} {variant}".strip()
        print(title, flush=True)
        devargs = ["driver=mlx5dv", self.devargs()] if driver == OURS else ["driver=mlx5"]
        cpus = self.ports[0].local_cpus()
        command = [PROGRAMS / "hardware/measure", "--no-telemetry", "--iova-mode=va"]
        if ON_MODEL:
            command += ["--no-huge", "-m128", "--no-shconf",
                        f"--lcores=(0,1)@({','.join(map(str, cpus))})"]
        else:
            command = [SOURCES / "with-hugepages", str(HUGEPAGES), *command, "--in-memory",
                       f"--lcores=0@{cpus[-1]},1@{cpus[max(len(cpus) - 2, 0)]}"]
        command += [",".join(filter(None, [f"-a{port.address}", *devargs, variant]))
                    for port in self.ports]
        status, output = execute([*command, "--", str(self.seconds)],
                                 LD_PRELOAD=f"{os.environ.get('LD_PRELOAD', '')} {DRIVER}")
        found = re.search(r'^\{"median.*\}$', output, re.M)
        result = json.loads(found[0]) if found and status == 0 else {}
        if result.get("driver") == driver:
            self.measurements[driver, variant] = result
        else:
            self.fail(title, f"{output}\nexit status {status}")

    def conclude_from_measurements(self):
        ours = {variant: result for (driver, variant), result in self.measurements.items()
                if driver == OURS}
        if not ours:
            return
        fastest = max(ours, key=lambda variant: ours[variant]["received_mpps_60"])
        quickest = min(ours, key=lambda variant: ours[variant]["median_us"])
        self.answers["speed"] = ["observed", f"the highest rate with {fastest or 'the defaults'}, "
                                 f"and the lowest latency with {quickest or 'the defaults'}"]
        with_blueflame = [each for variant, each in ours.items() if variant != "tx_blueflame=0"]
        for question, trial, results in (("barriers", "bursts", ours.values()),
                                         ("blueflame", "lone_frames", with_blueflame)):
            received, damaged = (sum(each[trial][key] for each in results)
                                 for key in ("received", "damaged"))
            if received:
                self.answers[question] = [
                    "DIFFERS" if damaged else "as assumed",
                    f"{damaged} of {received} frames were damaged, repeated or out of order"]

    def conclude_from_tests(self):
        total = sum(self.tests.values(), Counter())
        self.answers["generation"] = [
            "DIFFERS" if total["failed"] else "as assumed",
            f"on PCI device {self.facts[1]['PCI device']}, {total['passed']} tests passed and "
            f"{total['failed']} failed"]
        if "added-addresses" in self.answers:
            finding, seen = self.answers["added-addresses"]
            kind = self.facts[1]["Function"]
            self.answers["added-addresses"] = ["observed" if kind == "virtual" else finding,
                                               f"on a {kind} function, {seen}"]
        if self.facts[1]["Switch"] == "legacy":
            self.answers = {question: answer for question, answer in self.answers.items()
                            if not question.startswith("switchdev-")}

    def run(self):
        with borrowed(self.ports):
            self.ask()
            if not self.options.brief:
                self.test_driver()
            for driver, variant in VARIANTS:
                self.measure(driver, variant)
            # The reload makes new interfaces, under the same names.
            if self.options.switch_roce:
                with roce_switched(self.ports), borrowed(self.ports):
                    self.ask()
        self.conclude_from_measurements()
        self.conclude_from_tests()
