# SPDX-License-Identifier: BSD-3-Clause
"""Runs Rove, the bare link and the peers once each, and returns their figures by Rove's keys."""

import contextlib
import json
import os
import socket
import subprocess
import time
from pathlib import Path

BUILD = Path(os.environ["ROVE_BUILD"])
ROVE = BUILD / "app/rove"
CPUS = sorted(os.sched_getaffinity(0))[:2]
SHM = f"shm:bench{os.getpid()}"
TIMEOUT = 120


def on(cpus, *command):
    return ["taskset", "-c", ",".join(map(str, cpus)), *map(str, command)]


def output(command, env=None):
    done = subprocess.run(command, capture_output=True, text=True, timeout=TIMEOUT, env=env)
    if done.returncode != 0:
        raise SystemExit(f"{' '.join(command)} failed:\n{done.stdout}{done.stderr}")
    return done.stdout


@contextlib.contextmanager
def serving(command, env=None):
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL,
                          env=env) as server:
        try:
            yield
            server.wait(TIMEOUT)
        finally:
            server.kill()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def await_listener(port):
    for _ in range(500):
        if output(["ss", "-Hltn", f"sport = {port}"]):
            return
        time.sleep(0.01)
    raise SystemExit(f"nothing came to listen on port {port}")


def rove(device, *arguments):
    command = [ROVE, *arguments, "-d", device, "--json"]
    if device.startswith("loop"):
        return json.loads(output(on(CPUS, *command)))
    command += ["-p", free_port()]
    with serving(on(CPUS[1:], *command)):
        return json.loads(output(on(CPUS[:1], *command, "127.0.0.1")))


def bare(*arguments):
    return json.loads(output(on(CPUS, BUILD / "test/bench/bare", *arguments)))


def ucx(transport, test, size, iterations):
    env = dict(os.environ, UCX_TLS=transport, UCX_NET_DEVICES="lo")
    port = free_port()
    with serving(on(CPUS[1:], "ucx_perftest", "-p", port), env):
        await_listener(port)
        text = output(on(CPUS[:1], "ucx_perftest", "127.0.0.1", "-p", port, "-t", test, "-s", size,
                         "-n", iterations, "-w", iterations // 10, "-f", "-v"), env)
    _, median, *_, rate = map(float, text.split()[-1].split(","))
    return {"p50_ns": median * 1000, "msg_per_s": rate, "gbit_per_s": rate * size * 8 / 1e9}
