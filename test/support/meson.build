# SPDX-License-Identifier: BSD-3-Clause
# A suite includes these as "support/NAME.h".
support = declare_dependency(include_directories: '..',
    dependencies: rove_dep.partial_dependency(includes: true))
# Without a sanitizer, since some programs that link it run in the Soft-RoCE guest.
runner = declare_dependency(dependencies: [support, cmocka],
    link_with: static_library('runner', 'runner.c', dependencies: [support, cmocka],
        override_options: ['b_sanitize=none']))
objects = declare_dependency(dependencies: support,
    link_with: static_library('objects', 'objects.c', dependencies: support))
test_link = declare_dependency(dependencies: [objects, rove_internal],
    link_with: static_library('test_link', 'link.c', dependencies: [support, rove_internal]))
# It takes only inline functions from DPDK. Its users need DPDK's headers too.
dpdk_headers = dpdk.partial_dependency(compile_args: true, includes: true)
frames = declare_dependency(dependencies: support,
    link_with: static_library('frames', 'frame.c', dependencies: [support, dpdk_headers]))
