/* SPDX-License-Identifier: BSD-3-Clause */
/* Implements hca_model.h. */
#include "device/device.h"
#include "hca_model.h"
#include "port/cable.h"

void
hca_model_set(int adapter, const char *name, uint64_t value)
{
	enum port_value which = port_value_by_name(name);

	device_lock();
	if (adapter == HCA_MODEL_BOTH) {
		for (int i = 0; i < PORT_COUNT; i++)
			port_set(port_get(i), which, value);
	} else {
		port_set(port_get(adapter), which, value);
	}
	contexts_refresh();
	device_unlock();
}

uint64_t
hca_model_get(int adapter, const char *name)
{
	enum port_value which = port_value_by_name(name);
	uint64_t value;

	/* The lock makes the counters of a frame agree with a CQE that the caller has seen. */
	device_lock();
	if (adapter == HCA_MODEL_BOTH)
		value = port_read(port_get(0), which) + port_read(port_get(1), which);
	else
		value = port_read(port_get(adapter), which);
	device_unlock();
	return value;
}

void
hca_model_clear_counters(void)
{
	device_lock();
	for (enum port_value value = COUNT_VIOLATIONS; value < PORT_VALUES; value++)
		for (int i = 0; i < PORT_COUNT; i++)
			port_set(port_get(i), value, 0);
	device_unlock();
}

void
hca_model_receive(int adapter, const void *frame, size_t len)
{
	cable_inject(port_get(adapter), FROM_CABLE, frame, len);
}

void
hca_model_vport_send(int adapter, const void *frame, size_t len)
{
	if (!port_read(port_get(adapter), SET_SWITCHDEV))
		model_fail("other vports exist only in the switchdev profile");
	cable_inject(port_get(adapter), FROM_OTHER_VPORT, frame, len);
}

void
hca_model_settle(void)
{
	device_lock();
	device_settle();
	device_unlock();
}

const char *
hca_model_last_violation(void)
{
	return world_get()->last_violation;
}
