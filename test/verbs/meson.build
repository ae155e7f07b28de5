# SPDX-License-Identifier: BSD-3-Clause
rdmacm = dependency('librdmacm', required: get_option('tests'))
forking_listener = rdmacm.found() ? executable('forking-listener', 'forking_listener.c',
    dependencies: rdmacm) : []
# These two also run in the Soft-RoCE guest, which has no sanitizer libraries.
rdmacm_programs = not rdmacm.found() ? [] : [
    executable('rdmacm', 'rdmacm_end.c', 'rdmacm_ports.c', 'rdmacm_states.c',
        dependencies: [ibverbs, rdmacm, runner],
        override_options: ['b_sanitize=none']),
    executable('rdmacm-binder', 'rdmacm_binder.c', dependencies: rdmacm,
        override_options: ['b_sanitize=none']),
]
reconnect = rdmacm.found() ? executable('reconnect', 'reconnect.c',
    dependencies: [ibverbs, rdmacm]) : []
threaded = executable('threads', 'threads.c', dependencies: [ibverbs, threads])
unsupported = executable('unsupported', 'unsupported.c', dependencies: ibverbs)
unsteady_clock = shared_module('unsteady-clock', 'unsteady_clock.c')

verbs_test = {'protocol': 'tap', 'env': test_env, 'timeout': 600,
    'depends': [rove, librove_verbs, forking_listener, unsteady_clock, rdmacm_programs,
        reconnect, threaded, unsupported, build_drivers ? hca_targets + [net_mlx5dv] : []]}

verbs_suites = {'command': [], 'congestion': 'root', 'devices': 'root', 'exports': [], 'programs': [],
    'rdmacm': 'root', 'router': 'root', 'threads': 'root'}
# ASan makes their many processes slow to start.
if not sanitized
    verbs_suites += {'applications': 'root', 'middleware': 'root', 'pyverbs': 'root'}
endif
foreach name, needs : verbs_suites
    test('verbs-' + name, pytest, args: [pytest_args, files('test_@0@.py'.format(name))],
        suite: ['verbs', needs], kwargs: verbs_test)
endforeach

# Plain verbs programs. They take only a header from Rove, and have ASan's runtime linked in.
verbs_spec = 'shm:test-verbs'
verbs_deps = [ibverbs, rdmacm, threads, runner]
verbs_end = static_library('end', 'end.c', 'stale_key.c', dependencies: verbs_deps)
foreach name : rdmacm.found() ? ['coalescing', 'endings', 'events', 'handlers', 'handles', 'linux',
        'merging', 'notices', 'page_faults', 'pitfalls', 'program', 'unhooked', 'unmapping',
        'xrc'] : []
    program = executable(name, name + '.c', link_with: verbs_end, dependencies: verbs_deps,
        c_args: '-DSPEC="@0@"'.format(verbs_spec))
    test('verbs-' + name, rove, args: ['run', '-d', verbs_spec, program], suite: 'verbs',
        kwargs: verbs_test)
endforeach

# ASan's own dlopen() would be the caller of every other.
loading = executable('loading', 'loading.c',
    dependencies: [ibverbs.partial_dependency(includes: true), runner],
    c_args: '-DIBVERBS_DIRECTORY="@0@"'.format(ibverbs.get_variable('libdir')))
if not sanitized
    # Meson would put the library's folder on the path, as no user does.
    test('verbs-loading', find_program('env'), suite: 'verbs', kwargs: verbs_test,
        args: ['-u', 'LD_LIBRARY_PATH', rove, 'run', '-d', verbs_spec, loading])
endif

# The hooks run in threads that ThreadSanitizer has finished with. It cannot judge the library's
# races from outside, and its older runtimes need the address space not to be randomized.
if rdmacm.found() and is_variable('tsan')
    program = executable('unmapping-tsan', 'unmapping.c', link_with: verbs_end,
        dependencies: verbs_deps, c_args: '-fsanitize=thread', link_args: '-fsanitize=thread')
    test('verbs-unmapping-tsan', find_program('setarch'), suite: 'verbs',
        args: ['-R', rove, 'run', '-d', verbs_spec, program, '*stack*'],
        kwargs: verbs_test + {'env': test_env + {'TSAN_OPTIONS': 'report_bugs=0'}})
endif
