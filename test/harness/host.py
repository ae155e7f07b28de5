# SPDX-License-Identifier: BSD-3-Clause
"""A place to run programs: this machine, a network namespace or a guest."""

import os
from pathlib import Path

from .process import Process

BUILD = Path(os.environ.get("ROVE_BUILD", Path(__file__).parents[2] / "build")).resolve()
ROVE = BUILD / "app/rove"
SANITIZED = bool(os.environ.get("ROVE_SANITIZED"))
AS_NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]


class Host:
    """Runs each command after a prefix, and ends what still runs when it is closed."""

    def __init__(self, prefix=(), **env):
        self.prefix = list(prefix)
        # Open MPI warns if there is no $SHELL, and the caller may have none.
        self.env = {name: value for name, value in os.environ.items()
                    if not name.startswith("ROVE_")} | {"SHELL": "/bin/sh"} | env
        self.processes = []

    def start(self, *command, **options):
        self.processes.append(Process([*self.prefix, *command], env=self.env, **options))
        return self.processes[-1]

    def run(self, *command, status=0):
        return self.start(*command).finish(status)

    def pingpong(self, *arguments, **options):
        return self.start(ROVE, "pingpong", *arguments, **options)

    def close(self):
        while self.processes:
            self.processes.pop(0).close()
