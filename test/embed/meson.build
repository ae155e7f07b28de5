# SPDX-License-Identifier: BSD-3-Clause
pair = static_library('pair', 'pair.c', dependencies: [rove_dep, dpdk, runner, objects])

foreach name : ['guest', 'mbufs', 'nodes', 'reorder_mbufs', 'shortage', 'unmapping', 'workers']
    program = executable(name, name + '.c', link_with: pair,
        dependencies: [rove_dep, dpdk, net_ring, threads, runner, objects])
    test(name, program, suite: 'embed', kwargs: tap)
    # With glibc first, the library is where dlopen() would put it. ASan must be first itself.
    if name == 'unmapping' and not sanitized
        test('unmapping-late', find_program('env'), args: ['LD_PRELOAD=libc.so.6', program],
            suite: 'embed', kwargs: tap)
    endif
endforeach

test('unmapping-static', executable('unmapping-static', 'unmapping.c', 'pair.c',
        '../support/objects.c', include_directories: public_includes, link_with: librove_static,
        dependencies: [lib_deps, runner]), suite: 'embed', kwargs: tap)

foreach name : ['channels', 'channel_wire', 'plain_channels']
    program = executable(name, name + '.c', 'ends.c', 'raw_peer.c', link_with: pair,
        dependencies: [rove_dep, dpdk, runner, objects])
    test(name, program, suite: 'embed', kwargs: tap)
endforeach

stress = executable('stress', 'stress.c', 'pair.c', dependencies: [rove_internal, runner, objects])
test('stress', stress, suite: 'embed', kwargs: tap)
interface_workers = executable('interface_workers', 'interface_workers.c', link_with: pair,
    dependencies: [rove_dep, dpdk, net_ring, threads, runner, objects])
test('interface_workers', pytest, args: [pytest_args, files('test_interface_workers.py')],
    depends: interface_workers, suite: ['embed', 'root'], kwargs: tap)
ports = executable('ports', 'ports.c', 'pair.c', dependencies: [rove_internal, runner, objects])
test('ports', pytest, args: [pytest_args, files('test_ports.py')], depends: ports,
    suite: ['embed', 'root'], kwargs: tap)
test('examples', pytest, args: [pytest_args, files('test_examples.py')], depends: examples,
    suite: ['embed', 'root'], kwargs: tap)

# The whole library once more, for ThreadSanitizer. It knows no fences, which serve only wake-ups.
if not sanitized and cc.links('int main(void) { return 0; }', args: '-fsanitize=thread')
    tsan = executable('stress-tsan', 'stress.c', 'pair.c', '../support/objects.c', lib_sources,
        c_args: [lib_args, '-fsanitize=thread', '-g1', cc.get_supported_arguments('-Wno-tsan')],
        c_pch: '../../lib/pch/vectors.h',
        link_args: '-fsanitize=thread', include_directories: lib_includes, link_with: icrc_libs,
        dependencies: [lib_deps, runner], override_options: ['optimization=1', 'debug=false'])
    test('races', pytest, args: [pytest_args, files('test_races.py')], depends: tsan,
        suite: 'embed', kwargs: tap)
endif
