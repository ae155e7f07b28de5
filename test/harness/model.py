"""A host with the two modelled ConnectX adapters."""

import subprocess
from pathlib import Path

from .host import BUILD, ROVE, Host
from .network import prefix
from .process import TCP_LISTEN

RUN = Path(__file__).parents[1] / "hca/run"


def rdma_core_version():
    """libmlx5's version counts the releases of rdma-core in its third part."""
    return int(subprocess.check_output(["pkg-config", "--modversion", "libmlx5"]).split(b".")[2])


def adapter(index, number=None, family="ipv4", subnet=0):
    return f"mlx5dv:mlx5_{index},ip={prefix(family, number or index + 1, subnet)}"


class Model(Host):
    """All its programs see the same adapters, which the options set up."""

    def __init__(self, directory, *options, prefix=()):
        super().__init__([*prefix, RUN, "--share", "test"], TMPDIR=str(directory),
                         XDG_RUNTIME_DIR=str(directory), ROVE_BUILD=str(BUILD))
        self.start(*options, "sh", "-c", "echo plugged; exec sleep 600")
        self.processes[0].wait_for_output("plugged")

    def serve(self, port, *arguments):
        return self.listening(self.start(ROVE, *arguments, "-p", port), port)

    def listening(self, server, port):
        """The launcher's child has the socket, so this looks for the port."""
        def listens():
            rows = [line.split() for table in server.proc.glob("net/tcp*")
                    for line in table.read_text().splitlines()]
            return any(row[3] == TCP_LISTEN and row[1].endswith(f":{port:04X}") for row in rows)

        return server.wait_for(listens, "its listening socket")

    def counters(self, index):
        lines = self.run("hca-model", "get", f"mlx5_{index}").out.split()
        return {name: int(value) for name, value in (line.split("=") for line in lines)}

    def plug_tap(self, host, network, tap):
        """For a model that runs on that host with --tap."""
        host.ip(f"link set {tap} netns {network.switch.name}")
        network.switch.ip(f"link set {tap} mtu {network.mtu} master switch up")
        network.wait_forwarding(tap)
