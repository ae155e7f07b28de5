# SPDX-License-Identifier: BSD-3-Clause
pmds = []
pmd_headers = []
if not build_drivers
    subdir_done()
endif
# Debian's libdpdk.pc names the buses only for static linking.
bus_vdev = cc.find_library('rte_bus_vdev', dirs: dpdk_libdir)
subdir('net/mlx5dv')
subdir('net/rove')
install_headers(pmd_headers)
