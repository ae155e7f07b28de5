# SPDX-License-Identifier: BSD-3-Clause
rping_example = executable('rping', 'rping.c', dependencies: rove_dep)
