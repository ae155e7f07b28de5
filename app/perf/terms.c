/* SPDX-License-Identifier: BSD-3-Clause */
/* The settings that both ends must share, and the words for where they differ. */

#include <string.h>

#include "perf/perf.h"

#define VALUE_SIZE 24

/* The depths come last, since their defaults follow from the rest. */
json_t *
perf_terms(const struct options *options)
{
	return json_pack("{ss ss sb sI sI sI sI sI sI sI sb sb sb sb sb sb sb sI sI}", "test",
			 options->test, "-c", perf_type_name(options->type), "-a",
			 options->first_size != options->size, "-s", (json_int_t)options->size,
			 "-n", (json_int_t)options->iters, "-D", (json_int_t)options->seconds, "-m",
			 (json_int_t)options->mtu, "-q", (json_int_t)options->qps, "--idle-qps",
			 (json_int_t)options->idle_qps, "--rate", (json_int_t)options->rate, "-b",
			 options->bidirectional, "-A", options->compare_swap, "--verify",
			 options->verify, "-R", options->managed, "--reversed", options->reversed,
			 "--run_infinitely", options->endless, "--write_with_imm",
			 options->immediate, "-t", (json_int_t)options->tx_depth, "-r",
			 (json_int_t)options->rx_depth);
}

/* Only -s can be given as 0. For the other numbers, 0 means that the option is not in use. */
static const char *
format_value(const char *flag, const json_t *value, char text[VALUE_SIZE])
{
	if (strcmp(flag, "-A") == 0)
		return json_is_true(value) ? "CMP_AND_SWAP" : "FETCH_AND_ADD";
	if (json_is_string(value))
		snprintf(text, VALUE_SIZE, "%s", json_string_value(value));
	else if (!json_is_integer(value))
		return json_is_true(value) ? "on" : "off";
	else if (json_integer_value(value) == 0 && strcmp(flag, "-s") != 0)
		return "not given";
	else
		snprintf(text, VALUE_SIZE, "%lld", json_integer_value(value));
	return text;
}

int
perf_compare_terms(const struct options *options, json_t *theirs)
{
	json_t *ours = perf_terms(options), *value;
	char list[1024] = "", here[VALUE_SIZE], there[VALUE_SIZE];
	const char *flag;

	/* A peer that names no type has only RC. */
	if (json_object_get(theirs, "-c") == NULL)
		json_object_set_new(theirs, "-c", json_string("RC"));
	json_object_foreach(ours, flag, value) {
		/* A peer that does not know a flag has it off. */
		const json_t *other = json_object_get(theirs, flag) ?: json_false();
		size_t len = strlen(list);

		if (!json_equal(value, other))
			snprintf(list + len, sizeof(list) - len, "%s%s (%s here, %s there)",
				 len > 0 ? ", " : "", flag, format_value(flag, value, here),
				 format_value(flag, other, there));
	}
	json_decref(ours);
	if (list[0] == '\0')
		return STATUS_OK;
	return fail("the two ends differ in %s: give both the same test and options", list);
}
