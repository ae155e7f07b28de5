# SPDX-License-Identifier: BSD-3-Clause
public_includes = include_directories('include')
lib_includes = [public_includes, include_directories('.')]
# The copy puts the driver's public header on that path, and none of its private ones.
configure_file(input: '../drivers/net/mlx5dv/rte_pmd_mlx5dv.h', output: '@PLAINNAME@', copy: true)
lib_args = ['-DRV_VERSION="@0@"'.format(meson.project_version()), '-fno-plt']
lib_args += ['-include', 'mem/hooks/weak.h']
lib_args += cc.get_supported_arguments('-mprfchw') # a no-op on the CPUs that lack it

# pkg-config lists DPDK's libraries but not its drivers, and the ring port has an API of its own.
net_ring = cc.find_library('rte_net_ring', dirs: dpdk_libdir)
lib_deps = [dpdk, net_ring, threads, dependency('numa'), dependency('libmnl'), cc.find_library('m'),
    dependency('dl')]

xdp_deps = [dependency('libxdp', required: false), dependency('libbpf', version: '>= 0.7', required: false)]
xdp_sources = files('link/af_xdp/absent.c')
has_xdp = xdp_deps[0].found() and xdp_deps[1].found()
if has_xdp
    lib_deps += xdp_deps
    xdp_sources = files('link/af_xdp/program.c', 'link/af_xdp/socket.c')
endif

# Each ICRC variant is compiled for its own instructions, and chosen at run time.
icrc_sources = files('wire/icrc.c', 'wire/icrc_portable.c')
icrc_variants = {
    'x86_64': {
        'sse': ['-msse4.1', '-mpclmul'],
        'avx': ['-mavx', '-mpclmul'],
        'vpclmul': ['-mavx2', '-mpclmul', '-mvpclmulqdq'],
        'avx512': ['-mavx512bw', '-mavx512vl', '-mpclmul', '-mvpclmulqdq'],
    },
    'aarch64': {'armv8': ['-march=armv8-a+crc']},
}.get(host_machine.cpu_family(), {})
icrc_libs = []
foreach name, flags : icrc_variants
    icrc_libs += static_library('icrc_' + name, 'wire/icrc_@0@.c'.format(name),
        c_args: flags, include_directories: lib_includes, pic: true,
        gnu_symbol_visibility: 'hidden', override_options: ['b_lto=false'])
endforeach

lib_sources = icrc_sources + xdp_sources + files(
    'api/cm.c',
    'api/cm_query.c',
    'api/cm_replay.c',
    'api/device.c',
    'api/device_list.c',
    'api/gid.c',
    'api/graph.c',
    'api/guest.c',
    'api/post.c',
    'api/qp.c',
    'api/resources.c',
    'api/sized.c',
    'api/srq.c',
    'api/ud.c',
    'api/xrc.c',
    'cc/dcqcn.c',
    'cc/rtt.c',
    'cc/rtt_probe.c',
    'cc/target.c',
    'cc/window.c',
    'channel/arguments.c',
    'channel/connection.c',
    'channel/group.c',
    'channel/plain.c',
    'channel/plain_handshake.c',
    'channel/poll.c',
    'channel/receive.c',
    'channel/send.c',
    'channel/session.c',
    'channel/store.c',
    'channel/stream_handshake.c',
    'cm/active.c',
    'cm/id.c',
    'cm/index.c',
    'cm/input.c',
    'cm/message.c',
    'cm/passive.c',
    'cm/port.c',
    'cm/teardown.c',
    'device/device.c',
    'device/kind.c',
    'device/open.c',
    'device/spec.c',
    'device/telemetry.c',
    'device/telemetry_reply.c',
    'device/telemetry_socket.c',
    'diag/error.c',
    'host/host.c',
    'host/loopback.c',
    'host/monitor.c',
    'host/multicast.c',
    'host/neighbour.c',
    'host/route.c',
    'host/underlay.c',
    'link/claim.c',
    'link/ethdev/burst.c',
    'link/ethdev/classifier.c',
    'link/ethdev/ethdev.c',
    'link/ethdev/guest.c',
    'link/ethdev/loop.c',
    'link/ethdev/mbuf_link.c',
    'link/ethdev/pool.c',
    'link/ethdev/port.c',
    'link/ethdev/soft_rss.c',
    'link/ethdev/steering.c',
    'link/layer/bond.c',
    'link/layer/capture.c',
    'link/layer/faults.c',
    'link/layer/layer.c',
    'link/layer/tunnel.c',
    'link/mlx5dv/adapter.c',
    'link/mlx5dv/clock.c',
    'link/mlx5dv/direct.c',
    'link/mlx5dv/dma.c',
    'link/mlx5dv/driver.c',
    'link/mlx5dv/steering.c',
    'link/mlx5dv/sysfs.c',
    'link/port_sharing.c',
    'link/shm/inbound.c',
    'link/shm/registry.c',
    'link/shm/shm.c',
    'link/udp/errors.c',
    'link/udp/flowlet.c',
    'link/udp/rx.c',
    'link/udp/send.c',
    'link/udp/source_ports.c',
    'link/udp/steering.c',
    'link/udp/tx.c',
    'link/udp/udp.c',
    'mem/access.c',
    'mem/accessor.c',
    'mem/alias.c',
    'mem/device_memory.c',
    'mem/fault_handler.c',
    'mem/heap.c',
    'mem/hooks/absent.c',
    'mem/hooks/lock.c',
    'mem/mapping.c',
    'mem/maps.c',
    'mem/payload.c',
    'mem/pool.c',
    'mem/ranges.c',
    'mem/region.c',
    'mem/reserve.c',
    'mem/slab.c',
    'mem/table.c',
    'mem/watch.c',
    'mem/window.c',
    'net/discovery.c',
    'net/echo.c',
    'net/fib.c',
    'net/interface.c',
    'net/kernel.c',
    'net/membership.c',
    'net/netdev.c',
    'net/netlink.c',
    'net/udp_socket.c',
    'net/unreachable.c',
    'net/vxlan.c',
    'os/close_on_fork.c',
    'os/dpdk_log.c',
    'os/eal.c',
    'os/runtime_dir.c',
    'os/timer_wheel.c',
    'os/tsc.c',
    'queue/cq.c',
    'queue/event.c',
    'queue/mbufs.c',
    'queue/qp.c',
    'queue/wq.c',
    'transport/rc/completer.c',
    'transport/rc/discovery.c',
    'transport/rc/keepalive.c',
    'transport/rc/loss.c',
    'transport/rc/pace.c',
    'transport/rc/read_atomic.c',
    'transport/rc/read_depth.c',
    'transport/rc/recovery.c',
    'transport/rc/reorder_buffer.c',
    'transport/rc/requester.c',
    'transport/rc/reread.c',
    'transport/rc/responder.c',
    'transport/rc/responder_sack.c',
    'transport/rc/responder_tx.c',
    'transport/rc/rx_batch.c',
    'transport/rc/rx_middle.c',
    'transport/rc/slow_path.c',
    'transport/rc/spray.c',
    'transport/rc/spray_offer.c',
    'transport/rc/spray_probe.c',
    'transport/rc/state.c',
    'transport/rc/timer.c',
    'transport/rc/tx_batch.c',
    'transport/rc/tx_middle.c',
    'transport/rc/xrc.c',
    'transport/rc/xrc_relay.c',
    'transport/uc/requester.c',
    'transport/uc/responder.c',
    'transport/uc/state.c',
    'transport/ud/ud.c',
    'wire/icrc_patch.c',
    'wire/opcode.c',
    'wire/path.c',
    'worker/cm/address.c',
    'worker/cm/journal.c',
    'worker/cm/keepalive.c',
    'worker/cm/liveness.c',
    'worker/cm/manager.c',
    'worker/cm/port.c',
    'worker/cm/qp.c',
    'worker/cm/summary.c',
    'worker/control.c',
    'worker/datagram.c',
    'worker/ends.c',
    'worker/migration.c',
    'worker/path_probe.c',
    'worker/pause.c',
    'worker/poll.c',
    'worker/ports.c',
    'worker/qp.c',
    'worker/rails.c',
    'worker/remote.c',
    'worker/scheduler.c',
    'worker/sleep.c',
    'worker/worker.c',
    'worker/xrc_proxy.c',
    'worker/xrc_queue.c',
    'worker/xrcd.c',
)

# The tests and the simulator link the very objects that the shared library is made of.
lib_objects = static_library('rove_internal', lib_sources, c_pch: 'pch/vectors.h',
    c_args: lib_args, include_directories: lib_includes, dependencies: lib_deps,
    link_whole: icrc_libs, gnu_symbol_visibility: 'hidden', pic: true)
rove_internal = declare_dependency(link_with: lib_objects, include_directories: lib_includes,
    dependencies: lib_deps)

# The hooks stand before glibc, and may run before a sanitizer has started.
glibc_first = host_machine.cpu_family() == 'x86_64' ? 'GLIBC_2.2.5' : 'GLIBC_2.17'
glibc_first_arg = '-DRV_GLIBC_FIRST="@0@"'.format(glibc_first)
version_map = configure_file(input: 'version.map.in', output: 'version.map',
    configuration: {'GLIBC_FIRST': glibc_first})
hooks = {}
foreach kind, args : {'shared': glibc_first_arg, 'static': []}
    hooks += {kind: static_library(kind + '_hooks',
        'mem/hooks/memory.c', 'mem/hooks/rebind.c', 'mem/hooks/redirect.c', 'mem/hooks/remap.c',
        'mem/hooks/signals.c',
        c_args: [lib_args, args, '-fno-sanitize=all'],
        include_directories: lib_includes, gnu_symbol_visibility: 'hidden', pic: true,
        override_options: ['b_lto=false'])}
endforeach

# It is never unloaded, since its fault handler stays.
librove = shared_library('rove', link_whole: [lib_objects, hooks['shared']],
    dependencies: lib_deps, link_args: ['-Wl,-z,nodelete',
        '-Wl,--version-script=' + meson.current_build_dir() / 'version.map'],
    build_rpath: '$ORIGIN/../drivers/net/mlx5dv', install_rpath: '$ORIGIN',
    link_depends: version_map, version: '1.0.0', install: true)
# The hooks come first, so that the linker takes them and not mem/hooks/absent.c.
librove_static = static_library('rove', link_whole: [hooks['static'], lib_objects], install: true)
rove_dep = declare_dependency(link_with: librove, include_directories: public_includes)
meson.override_dependency('rove', rove_dep, static: false)
meson.override_dependency('rove', declare_dependency(link_with: librove_static,
    include_directories: public_includes, dependencies: lib_deps), static: true)

# Each header that rove.h includes is installed, and has a page in the reference.
public_headers = files('include/rove.h')
foreach line : import('fs').read('include/rove.h').split('\n')
    if line.startswith('#include <rove_')
        public_headers += files('include' / line.split('<')[1].strip('>'))
    endif
endforeach
install_headers(public_headers, subdir: 'rove')

# Not Requires.private, which would give DPDK's compiler flags to every program, and its static
# libraries to one that asks only for ours. Meson too would take those for a plain -l.
private_libs = []
foreach flag : run_command(find_program('pkg-config'), '--libs', 'libdpdk', 'numa', 'libmnl',
        has_xdp ? ['libxdp', 'libbpf'] : [], check: true).stdout().split() + ['-lrte_net_ring']
    private_libs += flag.startswith('-l') ? '-l:lib@0@.so'.format(flag.substring(2)) : flag
endforeach
import('pkgconfig').generate(name: 'rove', description: 'RoCEv2 in a DPDK poll loop',
    libraries: ['${library_path}', '-lrove'], libraries_private: [private_libs, '-lm', '-pthread'],
    subdirs: 'rove', extra_cflags: '-I${header_dir}',
    variables: {'library_path': '-L${libdir}', 'header_dir': '${includedir}/rove'},
    # For meson-uninstalled/ in the build directory. Its programs find the library there.
    unescaped_uninstalled_variables: {
        'library_path': '-L@0@ -Wl,-rpath,@0@'.format(meson.current_build_dir()),
        'header_dir': meson.current_source_dir() / 'include'})
