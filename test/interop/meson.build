# SPDX-License-Identifier: BSD-3-Clause
ibverbs = dependency('libibverbs', required: get_option('tests'))
rdmacm = dependency('librdmacm', required: get_option('tests'))
if not ibverbs.found() or not rdmacm.found()
    subdir_done()
endif

peer_sources = files('peer/control.c', 'peer/main.c', 'peer/message.c', 'peer/scenario.c',
    'peer/slots.c')
rove_peer = executable('rove-peer', peer_sources, 'peer/rove.c',
    dependencies: [rove_dep, objects, ibverbs.partial_dependency(compile_args: true)])
# It runs in the guest, which has no sanitizer libraries.
verbs_peer = executable('verbs-peer', peer_sources, 'peer/verbs.c', dependencies: [ibverbs, support],
    override_options: ['b_sanitize=none'])

channel_programs = [
    executable('channel-service', 'channel_service.c', dependencies: [rove_dep, objects]),
    executable('channel-client', 'channel_client.c', override_options: ['b_sanitize=none'],
        dependencies: [ibverbs, rdmacm]),
]

# For time: test/verbs runs the same programs under the sanitizers.
left_out = []
if sanitized or not build_verbs
    left_out = ['--ignore', files('test_rove_run.py'), '--ignore', files('test_killed.py')]
endif

# One test, so that one guest serves it all. It is the longest, so it starts first.
test('interop', pytest, args: [pytest_args, meson.current_source_dir(), left_out], env: test_env,
    depends: [rove, rove_peer, rping_example, verbs_peer, channel_programs,
        build_verbs ? librove_verbs : []],
    protocol: 'tap', suite: 'rxe', priority: 2, timeout: 900)
