# SPDX-License-Identifier: BSD-3-Clause
"""The two ports that on-hardware borrows: what they are, and how to give them back as they were."""

import fcntl
import os
import re
import socket
import struct
import subprocess
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

ON_MODEL = "HCA_MODEL_DIR" in os.environ
SYSFS = Path(os.environ.get("SYSFS_PATH", "/sys"))
SIOCGIFFLAGS, SIOCSIFFLAGS, SIOCGIFADDR, SIOCGIFMTU, SIOCSIFMTU = (
    0x8913, 0x8914, 0x8915, 0x8921, 0x8922)
IPV6_SCOPE_GLOBAL = "00"
RELOAD_S = 60


class Refusal(Exception):
    """The run cannot go on, for this reason."""


def output_of(*command):
    try:
        result = subprocess.run(command, text=True, capture_output=True, timeout=2 * RELOAD_S)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise Refusal(str(error)) from error
    if result.returncode != 0:
        raise Refusal(f"{' '.join(command)} failed: {result.stderr.strip()}")
    return result.stdout


class Port:
    def __init__(self, name):
        device = SYSFS / "class/infiniband" / name / "device"
        if not device.is_dir():
            known = " ".join(sorted(path.name for path in SYSFS.glob("class/infiniband/*")))
            raise Refusal(f"there is no verbs device {name}; there are: {known or 'none'}")
        self.device = device.resolve()
        self.address = self.device.name
        self.name = name

    def interfaces(self):
        return [path.name for path in self.device.glob("net/*")]

    def describe(self):
        """ibv_devinfo's fields. A reload may have renamed the device."""
        self.name = next((path.name for path in self.device.glob("infiniband/*")), self.name)
        text = output_of("ibv_devinfo", "-v", "-d", self.name)
        return dict(re.findall(r"^\s*(\w+):[ \t]+(.*)", text, re.M))

    def roce_is_on(self):
        return self.describe()["gid_tbl_len"] != "0"

    def read(self, name):
        with suppress(OSError):
            return (self.device / name).read_text().strip()
        return "unknown"

    def switch_mode(self):
        """Only in switchdev mode has the verbs device several ports."""
        mode = "switchdev" if self.describe()["phys_port_cnt"] != "1" else "legacy"
        if mode == "switchdev" and not ON_MODEL:
            with suppress(Refusal):
                shown = output_of("devlink", "dev", "eswitch", "show", f"pci/{self.address}")
                mode += ", " + " ".join(re.findall(r"encap\S* \w+", shown))
        return mode

    def facts(self):
        """None of them identifies the machine or the card."""
        fields = self.describe()
        return {
            "PCI device": self.read("device"),
            "Board": fields.get("board_id"),
            "Firmware": fields.get("fw_ver"),
            "Function": "virtual" if (self.device / "physfn").exists() else "physical",
            "Switch": self.switch_mode(),
            "Its own RoCE": "on" if self.roce_is_on() else "off",
            "Link": f"{fields.get('active_width')}, {fields.get('active_speed')}",
            "PCIe": f"{self.read('current_link_speed')}, width {self.read('current_link_width')}",
            "NUMA node": self.read("numa_node"),
        }

    def local_cpus(self):
        allowed = sorted(os.sched_getaffinity(0))
        local = [cpu for first, last in re.findall(r"(\d+)(?:-(\d+))?", self.read("local_cpulist"))
                 for cpu in range(int(first), int(last or first) + 1) if cpu in allowed]
        return local if len(local) >= 2 else allowed

    def check_unused(self):
        ipv6 = Path("/proc/net/if_inet6")
        rows = [line.split() for line in ipv6.read_text().splitlines()] if ipv6.exists() else []
        for interface in self.interfaces():
            used = any(row[3] == IPV6_SCOPE_GLOBAL and row[5] == interface for row in rows)
            with suppress(OSError):
                interface_ioctl(interface, SIOCGIFADDR)
                used = True
            if used or (self.device / "net" / interface / "master").exists():
                raise Refusal(f"{interface} of {self.name} has an IP address, or is in a bridge or "
                              "a bond. The tests would take its traffic")

    def set_roce(self, on):
        if ON_MODEL:
            output_of("hca-model", "set", self.name, f"roce={on:d}")
        else:
            output_of("devlink", "dev", "param", "set", f"pci/{self.address}", "name",
                      "enable_roce", "value", str(on).lower(), "cmode", "driverinit")
            output_of("devlink", "dev", "reload", f"pci/{self.address}")
        for _ in range(RELOAD_S):
            with suppress(Refusal):
                if self.roce_is_on() == on and self.interfaces():
                    return
            time.sleep(1)
        raise Refusal(f"{self.address} did not come back with its RoCE {'on' if on else 'off'}")


def interface_ioctl(interface, request, value=0):
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as handle:
        reply = fcntl.ioctl(handle, request, struct.pack("16si20x", interface.encode(), value))
    return struct.unpack_from("i", reply, 16)[0]


@contextmanager
def borrowed(ports):
    """The tests change the MTU and the state, and would take IPv6's chatter for stray frames."""
    with ExitStack() as undo:
        for interface in (each for port in ports for each in port.interfaces()):
            for get, put in (SIOCGIFMTU, SIOCSIFMTU), (SIOCGIFFLAGS, SIOCSIFFLAGS):
                undo.callback(interface_ioctl, interface, put, interface_ioctl(interface, get))
            no_ipv6 = Path("/proc/sys/net/ipv6/conf", interface, "disable_ipv6")
            if no_ipv6.exists():
                undo.callback(no_ipv6.write_text, no_ipv6.read_text())
                no_ipv6.write_text("1")
        yield


@contextmanager
def roce_switched(ports):
    with ExitStack() as undo:
        for port in ports:
            was_on = port.roce_is_on()
            undo.callback(port.set_roce, was_on)
            port.set_roce(not was_on)
        yield
