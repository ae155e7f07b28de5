/* SPDX-License-Identifier: BSD-3-Clause */
/* Reads options and their values. */

#include "cli/argument.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "cli/report.h"

static char current[48]; /* the option's name, for messages */

static void
name_option(const struct option *options, int value)
{
	while (options->name != NULL && options->val != value)
		options++;
	if (value < FIRST_LONG_OPTION)
		snprintf(current, sizeof(current), "-%c (--%s)", value, options->name ?: "");
	else
		snprintf(current, sizeof(current), "--%s", options->name ?: "");
}

static int
read_option(int argc, char **argv, const struct option *options, const char *mode)
{
	char letters[2 * FIRST_LONG_OPTION] = "", *end = stpcpy(letters, mode);
	int value;

	for (const struct option *option = options; option->name != NULL; option++) {
		if (option->val >= FIRST_LONG_OPTION)
			continue;
		*end++ = option->val;
		if (option->has_arg == required_argument)
			*end++ = ':';
	}
	value = getopt_long(argc, argv, letters, options, NULL);
	name_option(options, value == ':' ? optopt : value);

	if (value == ':')
		report_error(STATUS_WRONG_CALL, "%s needs a value", current);
	else if (value == '?' && optopt != 0 && optopt < FIRST_LONG_OPTION &&
		 !strchr(letters, optopt))
		report_error(STATUS_WRONG_CALL, "there is no option -%c: see 'rove %s --help'",
			     optopt, argv[0]);
	else if (value == '?')
		report_error(STATUS_WRONG_CALL, "there is no option %s: see 'rove %s --help'",
			     argv[optind - 1], argv[0]);
	return value == ':' ? '?' : value;
}

int
next_option(int argc, char **argv, const struct option *options)
{
	return read_option(argc, argv, options, ":");
}

int
next_leading_option(int argc, char **argv, const struct option *options)
{
	return read_option(argc, argv, options, "+:");
}

/* Parses a decimal or 0x number, saturating on overflow. Returns the text after it, or NULL. */
static const char *
read_number(const char *text, uint64_t *value)
{
	char *end;

	if (!isdigit((unsigned char)text[0]))
		return NULL;
	*value = strtoull(text, &end, strncasecmp(text, "0x", 2) == 0 ? 16 : 10);
	return end;
}

static int
check_range(uint64_t value, uint64_t least, uint64_t most)
{
	if (value < least || value > most)
		return wrong_call("%s is %s; it must be from %" PRIu64 " to %" PRIu64, current,
				  optarg, least, most);
	return STATUS_OK;
}

int
option_number(uint64_t least, uint64_t most, uint64_t *value)
{
	const char *rest = read_number(optarg, value);

	if (rest == NULL || *rest != '\0')
		return wrong_call("%s is '%s'; it must be a whole number from %" PRIu64
				  " to %" PRIu64,
				  current, optarg, least, most);
	return check_range(*value, least, most);
}

int
option_size(uint64_t least, uint64_t most, uint64_t *value)
{
	static const char units[] = "KMG";
	const char *rest = read_number(optarg, value), *unit;

	if (rest != NULL && *rest != '\0' && (unit = strchr(units, toupper(*rest))) != NULL) {
		unsigned int shift = 10 * (unit - units + 1);

		*value = *value > UINT64_MAX >> shift ? UINT64_MAX : *value << shift;
		rest += toupper(rest[1]) == 'I' ? 2 : 1;
	}
	if (rest == NULL || (*rest != '\0' && strcasecmp(rest, "B") != 0))
		return wrong_call("%s is '%s'; give whole bytes, such as 4096, 4k or 4KiB", current,
				  optarg);
	return check_range(*value, least, most);
}

int
option_mtu(uint64_t *value)
{
	int status = option_size(0, UINT64_MAX, value);

	if (status == STATUS_OK && (*value < 256 || *value > 4096 || (*value & (*value - 1)) != 0))
		return wrong_call("%s is %s; it must be 256, 512, 1024, 2048 or 4096", current,
				  optarg);
	return status;
}
