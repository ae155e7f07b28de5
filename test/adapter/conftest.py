"""Runs the command on both modelled adapters."""

import pytest
from harness.host import ROVE
from harness.model import Model, adapter
from harness.pingpong import free_port


class Cabled(Model):
    def pair(self, *arguments, server=adapter(0), client=adapter(1)):
        """The JSON of the server and of the client."""
        port = free_port()
        first = self.serve(port, *arguments, "--json", "-d", server)
        second = self.start(ROVE, *arguments, "--json", "-d", client, "-p", port, "localhost")
        return [end.finish().json for end in (second, first)][::-1]  # a server waits for ever

    def exchange(self, *flags, iters=20, **devices):
        reports = self.pair("pingpong", "-c", "-n", iters, *flags, **devices)
        for report in reports:
            assert (report["iters"], report["checked"]) == (iters, True)
            assert report["counters"]["drop_bad_icrc"] == 0
        return reports


@pytest.fixture
def model(tmp_path_factory):
    """model(OPTION...) gives a new pair of adapters."""
    made = []

    def make(*options):
        made.append(Cabled(tmp_path_factory.mktemp("hca"), *options))
        return made[-1]

    yield make
    for each in made:
        each.close()
