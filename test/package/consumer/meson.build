# SPDX-License-Identifier: BSD-3-Clause
# A user's project. The test copies it out of the checkout, and adds the sources from examples/.
project('consumer', 'c', 'cpp', default_options: ['werror=true'])

rove = dependency('rove', version: '>= 0.1')
executable('write', 'write.c', dependencies: rove)
executable('write++', 'write.cpp', dependencies: rove,
    override_options: ['cpp_std=c++11', 'warning_level=3'])
executable('write-static', 'write.c', dependencies: dependency('rove', static: true))
