# SPDX-License-Identifier: BSD-3-Clause
# Only the header: a program that uses libibverbs has loaded it, and the others need not.
ibverbs_header = dependency('libibverbs', version: '>= 1.14.44', required: get_option('verbs'))
build_verbs = ibverbs_header.found()
if not build_verbs
    subdir_done()
endif
ibverbs_header = ibverbs_header.partial_dependency(compile_args: true, includes: true)

verbs_dir = get_option('libdir') / 'rove'
# libc declares paths as never NULL, but the kernel answers EFAULT to one that is.
verbs_args = ['-fno-plt', '-fno-delete-null-pointer-checks']
if cc.has_header_symbol('infiniband/verbs.h', 'ibv_wr_flush', dependencies: ibverbs_header)
    verbs_args += '-DHAVE_IBV_WR_FLUSH'
endif

librove_verbs = shared_module('rove-verbs', files(
        'batch.c',
        'cm_address.c',
        'cm_bind.c',
        'cm_connection.c',
        'cm_device.c',
        'cm_event.c',
        'cm_group.c',
        'cm_id.c',
        'cm_kernel.c',
        'cm_option.c',
        'cm_resolve.c',
        'context.c',
        'cq.c',
        'datagram.c',
        'device_memory.c',
        'event.c',
        'guardian.c',
        'libc.c',
        'linger.c',
        'lock.c',
        'mailbox.c',
        'memory.c',
        'notice.c',
        'object.c',
        'poll.c',
        'port.c',
        'post.c',
        'process.c',
        'progress.c',
        'qp.c', 'qp_mask.c',
        'query.c',
        'srq.c',
        'sysfs.c',
        'thread.c',
        'unsupported.c',
    ), c_args: verbs_args, dependencies: [rove_dep, dpdk, ibverbs_header, threads],
    gnu_symbol_visibility: 'hidden', link_depends: 'version.map',
    link_args: '-Wl,--version-script=' + meson.current_source_dir() / 'version.map',
    install: true, install_dir: verbs_dir, install_rpath: '$ORIGIN/..')
subdir('bin')
