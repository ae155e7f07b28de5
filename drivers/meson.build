# SPDX-License-Identifier: BSD-3-Clause
if build_drivers
    subdir('net/mlx5dv')
endif
