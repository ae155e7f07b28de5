# SPDX-License-Identifier: BSD-3-Clause
executable('bare', 'bare.c', 'bare_echo.c', 'bare_stream.c',
    dependencies: [rove_internal, support, app_dep, dependency('libisal')])
bursts = executable('bursts', 'bursts.c', include_directories: lib_includes,
    dependencies: [rove_dep, app_dep, support])
executable('lossy', 'lossy.c', include_directories: lib_includes, dependencies: [rove_dep, app_dep])
executable('tcp_connect', 'tcp_connect.c', dependencies: support)
executable('paging', 'paging.c', dependencies: [rove_internal, support])
executable('distance', 'distance.c', dependencies: [threads, support])
executable('foreign', 'foreign.c', dependencies: [rove_dep, dpdk, objects])
executable('idle', 'idle.c', dependencies: [rove_dep, app_dep])
executable('idle_peers', 'idle_peers.c', dependencies: [rove_internal, objects, app_dep])
executable('udp_limit', 'udp_limit.c', dependencies: [support, dependency('libisal')])
executable('incast', 'incast.c', dependencies: [rove_dep, objects])
executable('channel', 'channel.c', dependencies: [rove_dep, dpdk, app_dep, objects])
executable('send_echo', 'send_echo.c', dependencies: [rove_dep, dpdk, objects])

# The counts are those of Debian 12's compiler. Callgrind cannot run a sanitized program.
counts_apply = not sanitized and host_machine.cpu_family() == 'x86_64' and \
    cc.get_id() == 'gcc' and cc.version().startswith('12.')
counts_test = files('test_counts.py')
if counts_apply
    test('counts', pytest, args: [pytest_args, counts_test, '-k', 'not adapter'], depends: bursts,
        suite: 'unit', kwargs: tap)
endif
