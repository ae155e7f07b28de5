# SPDX-License-Identifier: BSD-3-Clause
pmds = []
pmd_headers = []
if not build_drivers
    subdir_done()
endif
# Debian's libdpdk.pc names the buses only for static linking.
bus_pci = cc.find_library('rte_bus_pci', dirs: dpdk_libdir)
bus_vdev = cc.find_library('rte_bus_vdev', dirs: dpdk_libdir)
subdir('net/mlx5dv')
subdir('net/rove')
install_headers(pmd_headers)

# The EAL loads all that is in its own directory. A private prefix is not written outside of.
pmd_dir = get_option('pmd_dir')
if pmd_dir == ''
    prefix = get_option('prefix')
    pmd_dir = cc.get_define('RTE_EAL_PMD_PATH', dependencies: dpdk).strip('"')
    if pmd_dir == '' or not (prefix in ['/usr', '/usr/local'] or pmd_dir.startswith(prefix + '/'))
        pmd_dir = get_option('libdir') / 'rove/pmds'
    endif
endif
foreach pmd : pmds
    file = 'lib@0@.so'.format(pmd.name())
    install_symlink(file, install_dir: pmd_dir,
        pointing_to: get_option('prefix') / get_option('libdir') / file)
endforeach
