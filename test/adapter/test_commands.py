"""rove pingpong and rove perf on mlx5dv:IBDEV, on the model."""

import signal

import pytest
from harness.dissect import well_formed
from harness.model import adapter
from harness.pingpong import complaint, free_port

TESTS = [f"{operation}-{kind}" for operation in ("send", "write", "read", "atomic")
         for kind in ("lat", "bw")]


def fetched(report):
    return report["counters"]["tx_zero_copy_packets"]


def test_an_adapter_has_one_process_at_a_time(model):
    adapters = model()
    first = adapters.serve(free_port(), "pingpong", "-d", adapter(0))
    second = adapters.pingpong("-d", adapter(0), "-p", free_port())
    assert "another Rove device has the adapter" in complaint(second, None)
    first.signal(signal.SIGINT)
    first.finish(None)
    adapters.exchange()


def test_a_short_payload_is_copied(model):
    assert list(map(fetched, model().exchange("-s", 1023))) == [0, 0]


@pytest.mark.parametrize("family", ["ipv4", "ipv6"])
def test_a_long_payload_is_lent_with_its_pad(model, family, tmp_path):
    devices = {role: adapter(index, family=family) + ",mtu=9000"
               for index, role in enumerate(["server", "client"])}
    adapters = model("--capture", tmp_path / "cable")
    for report in adapters.exchange("-m", 4096, "-s", 2 * 4096 + 1025, **devices):
        assert fetched(report) >= 3 * report["iters"]
    adapters.close()
    assert "3" in {frame["infiniband.bth.padcnt"]
                   for frame in well_formed(tmp_path / "cable", "infiniband.bth.padcnt")}


def test_lent_payloads_are_sent_again_after_loss(model):
    server, _ = model().exchange("-s", "8k", client=adapter(1) + ",loss=0.1,seed=1")
    assert fetched(server) >= 8 * server["iters"] and server["counters"]["tx_reports"] > 0


def test_the_adapters_interrupt_wakes_an_end(model):
    adapters = model()
    adapters.exchange("-e")
    assert adapters.counters(0)["cq_events"] > 0


def test_completions_carry_the_adapters_clock(model, local):
    host_hz = local.pingpong("-d", "loop", "-t", "--json").finish().json["completion_cycles"]["hz"]
    for report in model().exchange("-t", iters=100):
        cycles = report["completion_cycles"]
        assert cycles["hz"] != host_hz and 0 < cycles["min"] <= cycles["max"]
        # The gaps add up to no more than the run, and to more than the shorter half of it.
        total_ns = cycles["average"] * 99 / cycles["hz"] * 1e9
        assert 40 * 2 * report["min_ns"] < total_ns < 1.5e9 * report["seconds"]


@pytest.mark.parametrize("size, packets", [(61, 1), (4097, 5)])
def test_every_payload_in_device_memory_is_fetched_from_there(model, size, packets):
    for report in model().exchange("-j", "-s", size):
        assert fetched(report) >= packets * report["iters"]


def test_device_memory_is_refused_in_upstreams_words(model, local):
    lacking = "Device doesn't support dm allocation"
    assert lacking in complaint(local.pingpong("-j", "-d", "loop"))
    adapters = model("--set", "mlx5_1.device_memory=0")
    flags = ["-j", "-p", free_port(), "-d"]
    assert lacking in complaint(adapters.pingpong(*flags, adapter(1)))
    assert "Insufficient dm memory" in complaint(adapters.pingpong(*flags, adapter(0), "-s", "1M"))


@pytest.mark.parametrize("options, device, words", [
    ("--profile roce-on", adapter(0), "enable_roce value false"),
    ("--set infiniband=1", adapter(0), "mlx5_0 is an InfiniBand port"),
    ("--profile bond", "mlx5dv:mlx5_0", "hcabond0"),
    ("--set cap_net_raw=0", adapter(0), "CAP_NET_RAW"),
    ("", adapter(7), "mlx5_7"),
    ("", "mlx5dv:mlx5_0", "ip=192.0.2.1/24"),
    ("", "mlx5dv:mlx5_0,vlan=5", "need ip=")])
def test_an_adapter_that_cannot_serve_is_explained_and_nothing_leaks(model, options, device, words):
    adapters = model(*options.split())
    assert words in complaint(adapters.pingpong("-p", free_port(), "-d", device), None)
    counters = adapters.counters(0)
    assert (counters["objects"], counters["violations"]) == (0, 0)


@pytest.mark.parametrize("test", TESTS)
def test_each_perf_test_verifies(model, test):
    size = [] if test.startswith("atomic") else ["-s", 5001]
    _, client = model().pair("perf", test, "--verify", "-n", 100, *size)
    assert (client["iters"], client["checked"]) == (100, True)
    assert (fetched(client) > 0) == test.startswith(("send", "write"))
