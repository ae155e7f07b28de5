# SPDX-License-Identifier: BSD-3-Clause
ibverbs = dependency('libibverbs', include_type: 'system', required: get_option('drivers'))
mlx5 = dependency('libmlx5', include_type: 'system', required: get_option('drivers'))
if not ibverbs.found() or not mlx5.found()
    net_mlx5dv = disabler()
    net_mlx5dv_dep = disabler()
    subdir_done()
endif

mlx5dv_deps = [dpdk_sdk, bus_pci, bus_vdev, ibverbs, mlx5, threads, dependency('dl')]
mlx5dv_features = []
foreach macro, symbol : {
    'HAVE_ENCAP_ICM_AND_REG_C0': ['infiniband/mlx5dv.h', 'MLX5DV_CONTEXT_MASK_REG_C0'],
    'HAVE_QUERY_PORT_SPEED': ['infiniband/verbs.h', 'ibv_query_port_speed'],
    'HAVE_FLOW_ITEM_IB_BTH': ['rte_flow.h', 'RTE_FLOW_ITEM_TYPE_IB_BTH'],
    'HAVE_FLOW_ACTIONS_UPDATE': ['rte_flow.h', 'rte_flow_actions_update'],
    'HAVE_RSS_ALGORITHM': ['rte_ethdev.h', 'RTE_ETH_HASH_ALGO_CAPA_MASK'],
}
    if cc.has_header_symbol(symbol[0], symbol[1], dependencies: mlx5dv_deps)
        mlx5dv_features += '-D' + macro
    endif
endforeach
if dpdk.version().version_compare('>= 24.03')
    mlx5dv_features += '-DHAVE_COUNTED_PTYPES'
endif

net_mlx5dv = shared_library('rte_net_mlx5dv',
    files(
        'adapter.c', 'cq.c', 'devargs.c', 'device_memory.c', 'egress_root.c', 'encap.c', 'ethdev.c',
        'ethtool.c', 'filter.c', 'flow.c', 'flow_action.c', 'flow_counter.c', 'flow_pattern.c',
        'flow_rewrite.c', 'flow_vxlan.c', 'hrxq.c', 'link.c', 'mr.c', 'netdev.c', 'offload.c',
        'pci.c', 'probe.c', 'ptype.c', 'queue_counters.c', 'ring_domain.c', 'rss.c',
        'rte_pmd_mlx5dv.c', 'rule.c', 'rx.c', 'rx_direct.c', 'rx_interrupt.c', 'rx_striding.c',
        'rx_vector.c', 'rxq.c', 'secondary.c', 'stats.c', 'table.c', 'tx.c', 'tx_complete.c',
        'tx_direct.c', 'tx_offload.c', 'txq.c',
    ),
    c_args: mlx5dv_features + ['-fno-strict-aliasing', '-fno-semantic-interposition',
        # GCC would join neighbouring stores by a longer way through vector registers.
        '-fno-tree-slp-vectorize'],
    dependencies: mlx5dv_deps,
    link_args: '-Wl,--version-script=' + meson.current_source_dir() / 'version.map',
    link_depends: 'version.map',
    c_pch: '../../../lib/pch/vectors.h',
    install: true)
pmds += net_mlx5dv
pmd_headers += files('rte_pmd_mlx5dv.h')

net_mlx5dv_dep = declare_dependency(link_with: net_mlx5dv, include_directories: '.',
    dependencies: dpdk)
