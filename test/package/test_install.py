# SPDX-License-Identifier: BSD-3-Clause
"""Each way to get Rove, outside the checkout, on a machine whose changes nobody else sees."""

import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from harness.host import BUILD, Host
from harness.pingpong import free_port, verified

HERE = Path(__file__).parent
TOP = HERE.parents[1]
SDK = BUILD / "driver-sdk"
BUILD_TIMEOUT = 900
# What is tested is where files go and how they link. The build under test is the optimised one.
FAST = {"CFLAGS": "-O0", "DEB_CFLAGS_SET": "-O0", "DEB_CPPFLAGS_SET": "", "CC": "cc",
        "DEB_BUILD_OPTIONS": f"noopt nostrip parallel={os.cpu_count()}", "DRIVER_SDK": str(SDK)}
OVERLAYS = """set -e
mount -t tmpfs changes "$0"
for dir in /etc /usr /var; do
    mkdir -p "$0/upper$dir" "$0/work$dir"
    mount -t overlay -o "lowerdir=$dir,upperdir=$0/upper$dir,workdir=$0/work$dir" overlay "$dir"
done
echo ready
exec sleep 1800
"""


def shell(script, directory, prefix=(), **env):
    """Builds take longer than the harness waits."""
    script = f'cd "$0"; {script}'
    result = subprocess.run([*prefix, "bash", "-euxc", script, directory], text=True,
                            env=os.environ | env, capture_output=True, timeout=BUILD_TIMEOUT)
    assert result.returncode == 0, result.stdout[-5000:] + result.stderr[-5000:]
    return result.stdout


@pytest.fixture(scope="module")
def release(root):
    """A git repository of the files as they are now, and the tarball that Meson makes from it."""
    if not (SDK / "version").exists() or not shutil.which("dpkg-buildpackage"):
        pytest.skip("needs a build by ./dev, on Debian")
    with tempfile.TemporaryDirectory(prefix="rove-") as name:
        shutil.copytree(TOP, Path(name, "git"),
                        ignore=lambda at, names: [each for each in names if Path(at) == TOP and
                                                  re.match(r"\.git$|build|obj-", each)])
        shell("""cd git; git init -qb main; git add .
            git -c user.name=test -c user.email=test@rove.invalid commit -qm test
            meson setup ../dist -Dtests=disabled -Ddrivers=disabled
            meson dist -C ../dist --no-tests --formats gztar""", name)
        yield Path(name)


@pytest.fixture(scope="module")
def packaged(release):
    """The unpacked tarball, after the Debian packages have been built from it."""
    shell("""mkdir source; tar -xf dist/meson-dist/rove-*.tar.gz -C source --strip-components=1
        cd source; dpkg-buildpackage --build=binary --no-sign""", release, **FAST)
    return release / "source"


class Machine(Host):
    """Its /etc, /usr and /var are overlays in a mount namespace, which goes when it is closed."""

    def __init__(self, local, directory, release):
        self.directory = directory
        (directory / "changes").mkdir()
        holder = local.start("unshare", "--mount", "sh", "-c", OVERLAYS, directory / "changes")
        holder.wait_for_output("ready")
        super().__init__(["nsenter", "--mount", f"--target={holder.popen.pid}"],
                         ROVE_SHM_DIR=local.env["ROVE_SHM_DIR"],
                         RUNTIME_DIRECTORY=local.env["RUNTIME_DIRECTORY"])
        (tarball,) = release.glob("dist/meson-dist/rove-*.tar.gz")
        self.version = tarball.name.removeprefix("rove-").removesuffix(".tar.gz")
        for name in ("write.c", "write.cpp"):
            shutil.copy(release / "git/examples" / name, directory)
        shutil.copy(HERE / "consumer/meson.build", directory)

    def shell(self, script, **env):
        shm = {name: self.env[name] for name in ("ROVE_SHM_DIR", "RUNTIME_DIRECTORY")}
        return shell(script, self.directory, self.prefix, **shm, **env)

    def check_programs(self, rove="rove"):
        programs = self.directory / "programs"
        for client in ("write++", "write-static"):
            server = self.start(programs / "write").wait_for_output("listening")
            self.run(programs / client, "127.0.0.1", "greetings")
            assert server.finish().out == "greetings\n"
        assert "librove" not in self.run("ldd", programs / "write-static").out
        assert self.version in self.run(rove, "--version").out
        verified(self.start(rove, "pingpong", "-d", "loop", "-n", 100, "-c", "--json"), iters=100)

    def check_installation(self, rove="rove", eal=""):
        assert "rove0" in self.run(rove, "run", "rdma", "link", "show").out
        pingpong = [rove, "run", "ibv_rc_pingpong", "-c", "-n", 10, "-p", free_port()]
        server = self.start(*pingpong).wait_listening()
        assert "10 iters" in self.run(*pingpong, "localhost").out
        server.finish()
        text = self.shell(f"""echo show port summary all | dpdk-testpmd --no-huge -m128 --no-pci \
            --no-shconf --no-telemetry {eal} --vdev=net_mlx5dv0 --vdev=net_rove0,device=loop \
            -- -i --total-num-mbufs=2048 2>&1""")
        assert "net_mlx5dv: name the adapter" in text and "net_rove0    net_rove" in text

    def check_manual(self):
        for page in ("rove", "rove-perf", "rove_post_send"):
            assert page in self.run("man", page).out


@pytest.fixture
def machine(local, tmp_path, release):
    before = shutil.which("rove"), list(Path("/usr/lib").glob("*/dpdk/pmds-*/*rove*"))
    machine = Machine(local, tmp_path, release)
    yield machine
    machine.close()
    assert before == (shutil.which("rove"), list(Path("/usr/lib").glob("*/dpdk/pmds-*/*rove*")))


def test_the_debian_packages(machine, release, packaged):
    machine.shell(f"""dpkg --install {release}/*.deb
        test -f /usr/share/bash-completion/completions/rove -a -f /usr/share/doc/rove/reference.md
        meson setup programs; meson compile -C programs
        cp -r /usr/share/doc/librove-dev/examples .; cd examples
        cc -o forwarder mirror/forwarder.c mirror/mirror.c \
            $(pkg-config --cflags --libs rove libdpdk)""")
    assert machine.run("dpkg-query", "-Wf", "${Version}", "rove").out == machine.version
    machine.check_programs()
    machine.check_installation()
    machine.check_manual()


def test_the_tarball(machine, release, packaged):
    """Ninja keeps each of the packages' objects that it would compile with the same command."""
    machine.shell(f"""cp -a {packaged} source; cd source
        meson setup build -Dbuildtype=plain -Dtests=disabled -Ddriver_sdk="$DRIVER_SDK"
        (cd obj-*; cp -a --parents .ninja_* $(find . -name '*.c.o' -o -name '*.gch') ../build)
        meson install -C build; ldconfig""", **FAST)
    machine.shell("""mkdir programs; cd programs
        flags="-Wall -Werror $(pkg-config --cflags --libs rove)"
        cc -o write ../write.c $flags
        c++ -std=c++20 -o write++ ../write.cpp $flags
        cc -o write-static ../write.c -Wl,--as-needed -l:librove.a \
            $(pkg-config --static --cflags --libs rove)
        echo '#include <rove.h>' | cc -fsyntax-only -std=c11 -pedantic -x c - $flags
        c++ -fsyntax-only -pedantic -Werror -x c++ /usr/local/include/rte_pmd_mlx5dv.h""")
    machine.check_programs()
    machine.check_installation()
    machine.check_manual()

    machine.shell("""ninja -C source/build uninstall; ldconfig
        meson configure source/build --prefix=/usr/private --libdir=lib
        meson install -C source/build; rm -r source
        test -z "$(find changes/upper/usr/{lib,local} ! -type d)" """, **FAST)
    machine.check_installation("/usr/private/bin/rove", "-d /usr/private/lib/rove/pmds")


def test_a_meson_subproject(machine, release):
    (machine.directory / "subprojects").mkdir()
    (machine.directory / "subprojects/rove.wrap").write_text(
        f"[wrap-git]\nurl = file://{release}/git\nrevision = main\n\n"
        "[provide]\ndependency_names = rove\n")
    machine.shell("""meson setup programs -Dbuildtype=plain --force-fallback-for=rove
        ninja -C programs write write++ write-static subprojects/rove/app/rove""", **FAST)
    machine.check_programs(machine.directory / "programs/subprojects/rove/app/rove")
