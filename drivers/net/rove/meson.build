# SPDX-License-Identifier: BSD-3-Clause
# Every DPDK program loads an installed driver, so it must find librove with no help.
net_rove = shared_library('rte_net_rove',
    files('carrier.c', 'checksum.c', 'connected.c', 'datagram.c', 'devargs.c', 'directory.c',
        'ethdev.c', 'interrupt.c', 'owner.c', 'probe.c', 'queue.c', 'rss.c', 'stats.c',
        'worker.c'),
    c_pch: '../../../lib/pch/vectors.h',
    dependencies: [dpdk_sdk, bus_vdev, rove_dep], gnu_symbol_visibility: 'hidden',
    install: true, install_rpath: '$ORIGIN')
pmds += net_rove
