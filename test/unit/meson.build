# SPDX-License-Identifier: BSD-3-Clause
rig = static_library('rig', 'frame.c', 'mad.c', 'rig.c',
    dependencies: [test_link, runner, dependency('zlib')])
captures = '-DCAPTURES="@0@"'.format(meson.project_source_root() / 'test/captures')

foreach name : ['congested', 'datagram', 'delay', 'discovery', 'fairness', 'flowlet', 'handshake',
        'histogram', 'keepalive', 'limits', 'log', 'manager', 'maps', 'misuse', 'neighbour',
        'options', 'pacing', 'paging', 'read_depth', 'requester', 'requester_read', 'responder',
        'responder_read', 'rx_batch', 'rx_middle', 'selective', 'shm_parking', 'slab', 'srq',
        'tx_batch', 'uc', 'unchecked', 'verbs', 'wheel', 'window', 'wire', 'without_eal', 'xrc']
    program = executable(name, name + '.c', c_args: captures, link_with: rig,
        link_args: '-Wl,--wrap=getrandom',
        dependencies: [test_link, runner, app_dep, dependency('libpcap')])
    test(name, program, suite: 'unit', protocol: 'tap', env: test_env, timeout: 120)
endforeach

icrc_vectors = executable('icrc_vectors', 'icrc_vectors.c', icrc_sources,
    include_directories: lib_includes, link_with: icrc_libs)
test('icrc', pytest, args: [pytest_args, files('test_icrc.py')], depends: [icrc_vectors, rove],
    suite: 'unit', kwargs: tap)
