# SPDX-License-Identifier: BSD-3-Clause
# A suite includes these as "support/NAME.h".
support = declare_dependency(include_directories: '..')
unit_source = files('unit.c')
unit_deps = [support, cmocka, rove_dep.partial_dependency(includes: true)]
# Without a sanitizer, since some programs that link it run in the Soft-RoCE guest.
unit = declare_dependency(dependencies: unit_deps, link_with: static_library('unit', unit_source,
    dependencies: unit_deps, override_options: ['b_sanitize=none']))
test_link = declare_dependency(dependencies: [support, rove_internal],
    link_with: static_library('test_link', 'link.c', dependencies: [support, rove_internal]))
