# SPDX-License-Identifier: BSD-3-Clause
sim_dep = declare_dependency(
    link_with: static_library('sim', 'host.c', 'network.c', 'rng.c', dependencies: test_link),
    link_args: '-Wl,--wrap=getrandom', include_directories: '.', dependencies: test_link)

mix = executable('mix', 'end.c', 'mix.c', 'program.c', 'script.c', 'unreliable.c',
    dependencies: sim_dep)
test('mix', mix, args: sanitized ? '1000' : '10000', suite: 'sim', kwargs: tap)

test('relay', executable('relay', 'relay.c', dependencies: sim_dep), suite: 'sim', kwargs: tap)

test('handshakes', executable('handshakes', 'handshakes.c', dependencies: sim_dep), suite: 'sim',
    kwargs: tap)

# The simulator and the runner each have a test_fail(), and either will do.
foreach name : ['failover', 'migration', 'routes']
    sources = [name + '.c'] + (name == 'migration' ? [] : ['pair.c'])
    test(name, executable(name, sources, dependencies: [sim_dep, runner],
        link_args: '-Wl,--allow-multiple-definition'), suite: 'sim', kwargs: tap)
endforeach

permutation = executable('permutation', 'fabric.c', 'permutation.c', dependencies: sim_dep)
test('permutation', permutation, args: 'test', suite: 'sim', kwargs: tap)

congestion = executable('congestion', 'congestion.c', 'fabric.c', 'tcp.c', 'traffic.c',
    dependencies: sim_dep)
test('congestion', congestion, args: sanitized ? ['test', 'ms=10'] : 'test', suite: 'sim',
    kwargs: tap)
# It takes minutes under the sanitizers, where 'congestion' runs the same code.
if not sanitized
    test('survival', congestion, args: 'survive', suite: 'sim', kwargs: tap)
endif
