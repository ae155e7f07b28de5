# SPDX-License-Identifier: BSD-3-Clause
# Finds DPDK's driver SDK. Distributions leave it out; tools/fetch-driver-sdk gets it.
sdk_args = ['-DALLOW_INTERNAL_API']
if get_option('driver_sdk') != ''
    sdk_args += ['-isystem', get_option('driver_sdk')]
endif
dpdk_sdk = declare_dependency(compile_args: sdk_args, dependencies: dpdk)
build_drivers = get_option('drivers').require(
    cc.has_header('ethdev_driver.h', dependencies: dpdk_sdk) and
    cc.has_header('bus_pci_driver.h', dependencies: dpdk_sdk),
    error_message: 'the DPDK driver SDK is missing or incomplete: run tools/fetch-driver-sdk DIR and set -Ddriver_sdk=DIR',
).allowed()
