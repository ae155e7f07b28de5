/* SPDX-License-Identifier: BSD-3-Clause */
/* Runs getopt_long() on a table of options, and checks their values. */

#include "cli/option.h"

#include <ctype.h>
#include <getopt.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "cli/report.h"

/* getopt_long() returns an option's letter, or else this plus the index of its row. */
#define FIRST_LONG_OPTION 256
#define FLAGS_SIZE 64
#define HELP_GAP 3

/* Writes the left column of the help, such as "  -n, --iters=N". Returns its length. */
static int
format_flags(char flags[FLAGS_SIZE], const struct option_row *row)
{
	const char letter[] = {'-', row->letter, ',', '\0'};

	return snprintf(flags, FLAGS_SIZE, "  %3s --%s%s%s", row->letter != 0 ? letter : "",
			row->name, row->value != NULL ? "=" : "", row->value ?: "");
}

static void
print_help(const struct syntax *syntax)
{
	const struct option_row *row;
	char flags[FLAGS_SIZE];
	int column = 0;

	for (row = syntax->rows; row->name != NULL; row++)
		if (row->help != NULL)
			column = MAX(column, format_flags(flags, row) + HELP_GAP);
	printf("%s\n", syntax->usage);
	for (row = syntax->rows; row->name != NULL; row++) {
		if (row->help == NULL)
			continue;
		format_flags(flags, row);
		printf("%-*s", column, flags);
		for (const char *at = row->help; *at != '\0'; at++) {
			putchar(*at);
			if (*at == '\n')
				printf("%*s", column, "");
		}
		putchar('\n');
	}
	puts("  -h, --help");
}

static int
code_of(const struct syntax *syntax, const struct option_row *row)
{
	return row->letter ?: FIRST_LONG_OPTION + (row - syntax->rows);
}

static const struct option_row *
find_row(const struct syntax *syntax, int code)
{
	for (const struct option_row *row = syntax->rows; row->name != NULL; row++)
		if (code_of(syntax, row) == code)
			return row;
	return NULL;
}

/* Fills in getopt_long()'s two tables, which are zeroed. */
static void
translate(const struct syntax *syntax, char *letters, struct option *names)
{
	letters = stpcpy(letters, syntax->options_first ? "+:h" : ":h");
	for (const struct option_row *row = syntax->rows; row->name != NULL; row++) {
		*names++ = (struct option){row->name,
					   row->value != NULL ? required_argument : no_argument,
					   NULL, code_of(syntax, row)};
		if (row->letter == 0)
			continue;
		*letters++ = row->letter;
		if (row->value != NULL)
			*letters++ = ':';
	}
	*names = (struct option){"help", no_argument, NULL, 'h'};
}

/* getopt_long() sets `optopt` to a known option's code if that was given a value it cannot take. */
static int
refuse_unknown(const struct syntax *syntax, char **argv)
{
	if (optopt != 0 && optopt != 'h' && find_row(syntax, optopt) == NULL)
		return wrong_call("there is no option -%c: see 'rove %s --help'", optopt, argv[0]);
	return wrong_call("there is no option %s: see 'rove %s --help'", argv[optind - 1], argv[0]);
}

static int
apply(const struct option_row *row, bool lacks_value, void *options)
{
	char name[FLAGS_SIZE];

	if (row->letter != 0)
		snprintf(name, sizeof(name), "-%c (--%s)", row->letter, row->name);
	else
		snprintf(name, sizeof(name), "--%s", row->name);
	if (lacks_value)
		return wrong_call("%s needs a value", name);
	if (row->parse == NULL)
		return STATUS_OK;
	return row->parse(&(struct option_use){row, name, optarg, (char *)options + row->offset});
}

int
options_parse(const struct syntax *syntax, int argc, char **argv, void *options, char ***operands)
{
	char letters[2 * FIRST_LONG_OPTION] = "";
	int code, status = STATUS_OK;
	struct option *names;
	size_t count = 0;

	while (syntax->rows[count].name != NULL)
		count++;
	names = calloc(count + 2, sizeof(*names));
	if (names == NULL)
		return fail("too little memory");
	translate(syntax, letters, names);

	while (status == STATUS_OK &&
	       (code = getopt_long(argc, argv, letters, names, NULL)) != -1) {
		const struct option_row *row = find_row(syntax, code == ':' ? optopt : code);

		if (row != NULL) {
			status = apply(row, code == ':', options);
		} else if (code == 'h') {
			print_help(syntax);
			status = STATUS_HELPED;
		} else {
			status = refuse_unknown(syntax, argv);
		}
	}
	free(names);
	*operands = argv + optind;
	return status;
}

int
option_flag(const struct option_use *use)
{
	*(bool *)use->member = true;
	return STATUS_OK;
}

int
option_text(const struct option_use *use)
{
	*(const char **)use->member = use->text;
	return STATUS_OK;
}

int
option_refuse(const struct option_use *use)
{
	return wrong_call("%s is not supported: %s", use->name, use->row->reason);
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
check_range(const struct option_use *use, uint64_t value)
{
	uint64_t least = use->row->least, most = use->row->most;

	if (value < least || value > most)
		return wrong_call("%s is %s; it must be from %" PRIu64 " to %" PRIu64, use->name,
				  use->text, least, most);
	return STATUS_OK;
}

int
option_number(const struct option_use *use)
{
	uint64_t *value = use->member;
	const char *rest = read_number(use->text, value);

	if (rest == NULL || *rest != '\0')
		return wrong_call("%s is '%s'; it must be a whole number from %" PRIu64
				  " to %" PRIu64,
				  use->name, use->text, use->row->least, use->row->most);
	return check_range(use, *value);
}

int
option_size(const struct option_use *use)
{
	static const char units[] = "KMG";
	uint64_t *value = use->member;
	const char *rest = read_number(use->text, value), *unit;

	if (rest != NULL && *rest != '\0' && (unit = strchr(units, toupper(*rest))) != NULL) {
		unsigned int shift = 10 * (unit - units + 1);

		*value = *value > UINT64_MAX >> shift ? UINT64_MAX : *value << shift;
		rest += toupper(rest[1]) == 'I' ? 2 : 1;
	}
	if (rest == NULL || (*rest != '\0' && strcasecmp(rest, "B") != 0))
		return wrong_call("%s is '%s'; give whole bytes, such as 4096, 4k or 4KiB",
				  use->name, use->text);
	return check_range(use, *value);
}

int
option_mtu(const struct option_use *use)
{
	uint64_t *value = use->member;
	int status = option_size(use);

	if (status == STATUS_OK && (*value < 256 || *value > 4096 || (*value & (*value - 1)) != 0))
		return wrong_call("%s is %s; it must be 256, 512, 1024, 2048 or 4096", use->name,
				  use->text);
	return status;
}
