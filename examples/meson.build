# SPDX-License-Identifier: BSD-3-Clause
rping_example = executable('rping', 'rping.c', dependencies: rove_dep)
# They use only the public API, and DPDK where they name it.
examples = [
    executable('write', 'write.c', dependencies: rove_dep),
    executable('echo', 'echo.c', dependencies: [rove_dep, dpdk]),
    executable('kvstore', 'kvstore.c', dependencies: [rove_dep, dpdk]),
    executable('collector', 'mirror/collector.c', dependencies: rove_dep),
]
foreach name : ['forwarder', 'graph']
    examples += executable(name, 'mirror/@0@.c'.format(name), 'mirror/mirror.c',
        dependencies: [rove_dep, dpdk])
endforeach
