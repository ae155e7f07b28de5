# SPDX-License-Identifier: BSD-3-Clause
project('rove', 'c',
    version: '0.1.1',
    license: 'BSD-3-Clause',
    meson_version: '>= 1.0',
    default_options: ['c_std=gnu11', 'warning_level=2', 'buildtype=debugoptimized'])

cc = meson.get_compiler('c')
add_project_arguments('-D_GNU_SOURCE', '-DALLOW_EXPERIMENTAL_API', '-Wshadow', '-Wundef',
    '-Wmissing-prototypes', '-Wstrict-prototypes', '-Wwrite-strings', language: 'c')

dpdk = dependency('libdpdk', version: '>= 22.11', include_type: 'system')
dpdk_libdir = dpdk.get_variable('libdir', default_value: '/usr/lib')
threads = dependency('threads')
sanitized = get_option('b_sanitize') != 'none'

subdir('config')
subdir('lib')
subdir('lib/verbs')
subdir('drivers')
subdir('app')
subdir('doc')
if not meson.is_subproject()
    subdir('examples')
endif
if get_option('tests').allowed() and not meson.is_subproject()
    subdir('test')
endif
