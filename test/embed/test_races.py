# SPDX-License-Identifier: BSD-3-Clause
"""The stress test under ThreadSanitizer, with nothing suppressed."""

import platform

from harness.host import BUILD


def stress(local, case):
    local.env["TSAN_OPTIONS"] = "halt_on_error=1"
    # Older runtimes cannot live with all of today's address space randomization.
    return local.start("setarch", platform.machine(), "-R", BUILD / "test/embed/stress-tsan", case)


def test_lcores_and_a_control_thread_do_not_race(local):
    result = stress(local, "nothing_is_lost").finish()
    assert "ThreadSanitizer" not in result.err
    assert "nothing_is_lost" in result.out


def test_a_planted_race_is_caught(local):
    report = stress(local, "deregistration_does_not_wait").finish(66).err
    assert "WARNING: ThreadSanitizer" in report
    assert "rv_rc_request" in report and "visit" in report
