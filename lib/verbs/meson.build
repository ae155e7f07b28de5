# SPDX-License-Identifier: BSD-3-Clause
# The rove command needs this header even where the library is not built.
run_includes = include_directories('include')

libibverbs = dependency('libibverbs', version: '>= 1.14.44', required: get_option('verbs'))
build_verbs = libibverbs.found()
if not build_verbs
    subdir_done()
endif
# Only the header: a program that uses libibverbs has loaded it, and the others need not.
ibverbs_header = libibverbs.partial_dependency(compile_args: true, includes: true)

verbs_dir = get_option('libdir') / 'rove'
# libc declares paths as never NULL, but the kernel answers EFAULT to one that is.
verbs_args = ['-fno-plt', '-fno-delete-null-pointer-checks', glibc_first_arg]
if cc.has_header_symbol('infiniband/verbs.h', 'ibv_wr_flush', dependencies: ibverbs_header)
    verbs_args += '-DHAVE_IBV_WR_FLUSH'
endif

verbs_dlopen = static_library('verbs-dlopen', 'preload/dlopen.c', gnu_symbol_visibility: 'hidden',
    override_options: ['optimization=2', 'b_sanitize=none', 'b_lto=false', 'b_coverage=false'])

verbs_preload = shared_library('rove-verbs', files(
        'notice.c',
        'objects/batch.c',
        'objects/context.c',
        'objects/cq.c',
        'objects/datagram.c',
        'objects/device_memory.c',
        'objects/domain.c',
        'objects/event.c',
        'objects/lid.c',
        'objects/memory.c',
        'objects/object.c',
        'objects/poll.c',
        'objects/port.c',
        'objects/post.c',
        'objects/qp.c',
        'objects/qp_mask.c',
        'objects/query.c',
        'objects/srq.c',
        'objects/unsupported.c',
        'preload/exec.c',
        'preload/libc.c',
        'preload/signal.c',
        'preload/sysfs.c',
        'preload/unused.c',
        'preload/wait.c',
        'progress/coalesce.c',
        'progress/event_loop.c',
        'progress/event_queue.c',
        'progress/linger.c',
        'progress/lock.c',
        'progress/process.c',
        'progress/progress.c',
        'progress/thread.c',
        'progress/worker.c',
        'rdmacm/address.c',
        'rdmacm/bind.c',
        'rdmacm/connection.c',
        'rdmacm/device.c',
        'rdmacm/event.c',
        'rdmacm/group.c',
        'rdmacm/guardian.c',
        'rdmacm/id.c',
        'rdmacm/kernel.c',
        'rdmacm/option.c',
        'rdmacm/resolve.c',
        'rdmacm/service_level.c',
    ), c_args: verbs_args,
    dependencies: [rove_dep, dpdk, ibverbs_header, threads, dependency('libmnl')],
    link_whole: verbs_dlopen, override_options: ['b_lundef=false'],
    gnu_symbol_visibility: 'hidden', link_depends: 'version.map',
    link_args: ['-Wl,-z,nodelete',
        '-Wl,--version-script=' + meson.current_source_dir() / 'version.map'],
    install: true, install_dir: verbs_dir, install_rpath: '$ORIGIN:$ORIGIN/..',
    build_rpath: '$ORIGIN')
librove_verbs = shared_library('rove-ibverbs', 'preload/ibverbs.c', link_with: verbs_preload,
    dependencies: libibverbs, install: true, install_dir: verbs_dir, install_rpath: '$ORIGIN')
subdir('bin')
