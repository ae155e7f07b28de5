# SPDX-License-Identifier: BSD-3-Clause
# The model of a ConnectX-6 Dx. It needs the headers of rdma-core, and links with neither library.
hca_verbs = [dependency('libibverbs'), dependency('libmlx5')]
hca_include = include_directories('.')

hca_port = static_library('hca_port',
    files('port/cable.c', 'port/port.c', 'port/violation.c', 'port/world.c'),
    dependencies: threads, gnu_symbol_visibility: 'hidden')

hca_library = shared_library('hca_model',
    files(
        'control.c',
        'device/cq.c',
        'device/device.c',
        'device/doorbell.c',
        'device/loopback.c',
        'device/receive.c',
        'device/rq.c',
        'device/sq.c',
        'device/transmit.c',
        'interpose.c',
        'kernel/capabilities.c',
        'kernel/completion.c',
        'kernel/context.c',
        'kernel/devx.c',
        'kernel/devx_queue.c',
        'kernel/devx_steering.c',
        'kernel/devx_table.c',
        'kernel/devx_transport.c',
        'kernel/flow.c',
        'kernel/matcher.c',
        'kernel/memory.c',
        'kernel/netdev.c',
        'kernel/object.c',
        'kernel/qp.c',
        'kernel/query.c',
        'kernel/rc_qp.c',
        'kernel/uverbs.c',
        'kernel/wq.c',
        'packet/checksum.c',
        'packet/packet.c',
        'packet/rewrite.c',
        'packet/rss.c',
        'packet/segment.c',
        'steering/firmware.c',
        'steering/lookup.c',
        'steering/match.c',
        'steering/pipeline.c',
        'steering/root.c',
        'steering/ste.c',
        'steering/ste_action.c',
    ),
    link_with: hca_port,
    dependencies: [threads, dependency('dl'), hca_verbs[1].partial_dependency(compile_args: true)],
    gnu_symbol_visibility: 'hidden')

hca_launcher = executable('hca-model',
    files('launcher/directory.c', 'launcher/main.c', 'launcher/profile.c', 'launcher/sysfs.c',
        'launcher/tap.c'),
    link_with: hca_port, dependencies: threads)

# For tests that run on the model: the launcher, its `depends`, and hca_model.h with its library.
hca_run = find_program('run')
hca_targets = [hca_library, hca_launcher]
hca_model = declare_dependency(link_with: hca_library, include_directories: hca_include)

subdir('tests')
