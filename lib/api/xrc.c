/* SPDX-License-Identifier: BSD-3-Clause */
/* The public calls for XRC domains. */

#include <fcntl.h>

#include "api/sized.h"
#include "device/device.h"
#include "diag/error.h"
#include "worker/control_call.h"
#include "worker/xrcd.h"

int
rove_xrcd_open(struct rove_device *device, const struct rove_xrcd_attr *theirs,
	       struct rove_xrcd **result)
{
	RV_REQUIRE(device, "the device");
	RV_REQUIRE_RESULT(result);
	RV_CONTROL_CALL(&device->worker, rove_xrcd_open, device, theirs, result);
	struct rv_worker *worker = &device->worker;
	struct rove_xrcd_attr attr;
	int ret =
		RV_READ_ATTR(&attr, theirs, "rove_xrcd_attr") ?: rv_host_check_open(&worker->host);

	if (ret != 0)
		return ret;
	if (attr.oflags & ~(O_CREAT | O_EXCL))
		return rv_fail(EINVAL, "an XRC domain's oflags may have only O_CREAT and O_EXCL");
	ret = rv_xrcd_open(worker, &worker->device->keys, &attr, result);
	if (ret == 0)
		worker->device->users++;
	return ret;
}

int
rove_xrcd_close(struct rove_xrcd *xrcd)
{
	RV_REQUIRE(xrcd, "the XRC domain");
	RV_CONTROL_CALL(xrcd->worker, rove_xrcd_close, xrcd);
	struct rv_device *device = xrcd->worker->device;
	int ret = rv_xrcd_close(xrcd);

	if (ret == 0)
		device->users--;
	return ret;
}

int
rove_qp_open(struct rove_xrcd *xrcd, uint32_t qp_num, struct rove_qp **result)
{
	RV_REQUIRE(xrcd, "the XRC domain");
	RV_REQUIRE_RESULT(result);
	RV_CONTROL_CALL(xrcd->worker, rove_qp_open, xrcd, qp_num, result);
	return rv_xrcd_open_qp(xrcd, qp_num, result);
}
