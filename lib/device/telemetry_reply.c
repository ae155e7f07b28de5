/* SPDX-License-Identifier: BSD-3-Clause */
/* Writes the reply to a telemetry command. */

#include "device/telemetry_reply.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include <rte_common.h>
#include <rte_telemetry.h>
#include <rte_version.h>

#if RTE_VERSION < RTE_VERSION_NUM(23, 3, 0, 0)
#define rte_tel_data_add_dict_uint rte_tel_data_add_dict_u64
#endif

static __attribute__((format(printf, 2, 3))) void
put(struct rv_telemetry_reply *reply, const char *format, ...)
{
	size_t room = RV_TELEMETRY_REPLY_SIZE - reply->len;
	va_list args;
	size_t len;

	va_start(args, format);
	len = vsnprintf(reply->text + reply->len, room, format, args);
	va_end(args);
	reply->len += RTE_MIN(len, room - 1);
}

static void
put_string(struct rv_telemetry_reply *reply, const char *string)
{
	put(reply, "\"");
	for (const unsigned char *at = (const void *)string; *at != '\0'; at++) {
		if (*at < ' ' || *at == '"' || *at == '\\')
			put(reply, "\\u%04x", *at);
		else
			put(reply, "%c", *at);
	}
	put(reply, "\"");
}

/* Returns whether the member's value is to be written as text. */
static bool
begin_member(struct rv_telemetry_reply *reply, const char *key)
{
	bool first = reply->count++ == 0;

	if (reply->data == NULL)
		put(reply, "%c\"%s\":", first ? '{' : ',', key);
	else if (first)
		rte_tel_data_start_dict(reply->data);
	return reply->data == NULL;
}

void
rv_reply_uint(struct rv_telemetry_reply *reply, const char *key, uint64_t value)
{
	if (begin_member(reply, key))
		put(reply, "%" PRIu64, value);
	else
		rte_tel_data_add_dict_uint(reply->data, key, value);
}

void
rv_reply_int(struct rv_telemetry_reply *reply, const char *key, int value)
{
	if (begin_member(reply, key))
		put(reply, "%d", value);
	else
		rte_tel_data_add_dict_int(reply->data, key, value);
}

void
rv_reply_string(struct rv_telemetry_reply *reply, const char *key, const char *value)
{
	if (begin_member(reply, key))
		put_string(reply, value);
	else
		rte_tel_data_add_dict_string(reply->data, key, value);
}

int
rv_reply_strings(struct rv_telemetry_reply *reply, const char *key, const char *const *values,
		 unsigned int count)
{
	struct rte_tel_data *array;

	if (begin_member(reply, key)) {
		put(reply, "[");
		for (unsigned int i = 0; i < count; i++) {
			put(reply, "%s", i > 0 ? "," : "");
			put_string(reply, values[i]);
		}
		put(reply, "]");
		return 0;
	}
	array = rte_tel_data_alloc();
	if (array == NULL)
		return -ENOMEM;
	rte_tel_data_start_array(array, RTE_TEL_STRING_VAL);
	for (unsigned int i = 0; i < count; i++)
		rte_tel_data_add_array_string(array, values[i]);
	return rte_tel_data_add_dict_container(reply->data, key, array, 0);
}

void
rv_reply_begin_array(struct rv_telemetry_reply *reply)
{
	reply->array = true;
	if (reply->data == NULL)
		put(reply, "[");
	else
		rte_tel_data_start_array(reply->data, RTE_TEL_INT_VAL);
}

bool
rv_reply_element(struct rv_telemetry_reply *reply, int value)
{
	if (reply->data == NULL)
		put(reply, "%s%d", reply->count > 0 ? "," : "", value);
	else
		rte_tel_data_add_array_int(reply->data, value);
	return ++reply->count < RV_TELEMETRY_PAGE;
}

void
rv_reply_begin_text(struct rv_telemetry_reply *reply, const char *command)
{
	put(reply, "{");
	put_string(reply, command);
	put(reply, ":");
}

/* A command that fails has written nothing. */
void
rv_reply_end_text(struct rv_telemetry_reply *reply, bool failed)
{
	put(reply, "%s}", failed ? "null" : reply->array ? "]" : "}");
}
