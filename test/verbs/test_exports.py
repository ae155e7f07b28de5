# SPDX-License-Identifier: BSD-3-Clause
"""libibverbs would take rove0's objects for a provider's, so none of its calls may get them."""

import re
import subprocess
from pathlib import Path

from harness.verbs import LIBRARY

# They take no device or object.
WITHOUT_OBJECTS = {
    "ibv_copy_ah_attr_from_kern", "ibv_copy_path_rec_from_kern", "ibv_copy_path_rec_to_kern",
    "ibv_copy_qp_attr_from_kern", "ibv_dofork_range", "ibv_dontfork_range", "ibv_event_type_str",
    "ibv_fork_init", "ibv_get_sysfs_path", "ibv_is_fork_initialized", "ibv_node_type_str",
    "ibv_port_state_str", "ibv_rate_to_mbps", "ibv_rate_to_mult", "ibv_read_sysfs_file",
    "ibv_wc_status_str", "ibv_wr_opcode_str", "mbps_to_ibv_rate", "mult_to_ibv_rate"}
# They touch only members that verbs.h declares.
PUBLIC_MEMBERS_ONLY = {"ibv_ack_async_event", "ibv_ack_cq_events", "ibv_get_device_name"}
# They take only objects that rove0 refuses to make.
NEVER_OURS = {
    "ibv_dealloc_dmah", "ibv_destroy_comp_cntr", "ibv_export_buf_dmabuf_fd", "ibv_free_buf",
    "ibv_inc_comp_cntr", "ibv_inc_err_comp_cntr", "ibv_read_comp_cntr", "ibv_read_err_comp_cntr",
    "ibv_set_comp_cntr", "ibv_set_err_comp_cntr"}
# The private version is for providers, which never see rove0.
PRIVATE = "IBVERBS_PRIVATE"


def symbols(pattern, *files):
    return dict(re.findall(pattern, subprocess.check_output(["nm", "-D", *files], text=True), re.M))


def defined(file):
    """Each function with its default version, or with "" if it has none."""
    return symbols(r" T (\w+)(?:@@(\S+))?$", file)


def installed(name):
    directory = subprocess.check_output(["pkg-config", "--variable=libdir", name], text=True)
    return Path(directory.strip()) / f"{name}.so.1"


def test_every_call_that_takes_an_object_is_defined_under_its_version():
    ours, theirs = defined(LIBRARY), defined(installed("libibverbs"))
    public = {name: version for name, version in theirs.items()
              if not version.startswith(PRIVATE) and
              name not in WITHOUT_OBJECTS | PUBLIC_MEMBERS_ONLY | NEVER_OURS}
    assert len(public) > 50
    assert {name: ours.get(name) for name in public} == public


def test_every_private_call_that_programs_use_is_defined():
    used = symbols(rf" U (\w+)@({PRIVATE})", installed("librdmacm"),
                   *Path("/usr/bin").glob("ib[v_]*"))
    assert "ibv_query_gid_type" in used
    assert {defined(LIBRARY).get(name) for name in used.keys() - WITHOUT_OBJECTS} == {""}
