/* SPDX-License-Identifier: BSD-3-Clause */
/* Parses a subcommand's options from a table, and prints its help from the same table. */
#ifndef RV_APP_CLI_OPTION_H
#define RV_APP_CLI_OPTION_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct option_use;

/*
 * One option. After the four members that name and describe it comes a macro from below:
 *
 *	{'n', "iters", "N", "exchanges (default 1000)", NUMBER(iters, 1, UINT32_MAX)},
 */
struct option_row {
	char letter; /* or 0 */
	const char *name;
	const char *value; /* its name in the help, or NULL if the option takes none */
	const char *help;  /* it may have several lines; NULL leaves the option out of the help */
	/* Returns an exit status. NULL accepts the option and ignores it. */
	int (*parse)(const struct option_use *use);
	size_t offset; /* of the member that it sets */
	uint64_t least, most;
	const char *reason; /* for refusing it */
	const char *only;   /* the one value that is not refused */
};

/* An option as it was given. */
struct option_use {
	const struct option_row *row;
	const char *name; /* for messages, such as "-n (--iters)" */
	const char *text;
	void *member;
};

struct syntax {
	const char *usage;	       /* the help, up to the options */
	const struct option_row *rows; /* they end with one that has no name; --help is implied */
	bool options_first;	       /* the first operand ends the options */
};

/*
 * Sets the members of `options`, and points `*operands` to the other arguments, which end with
 * NULL. Returns an exit status, or STATUS_HELPED after printing the help.
 */
int options_parse(const struct syntax *syntax, int argc, char **argv, void *options,
		  char ***operands);

int option_flag(const struct option_use *use);
int option_text(const struct option_use *use);
int option_number(const struct option_use *use);
int option_size(const struct option_use *use);
int option_mtu(const struct option_use *use);
int option_refuse(const struct option_use *use);

/* `function` sets a member of the subcommand's struct options, which must have this type. */
#define PARSED(function, type, member) .parse = (function), .offset = TYPED_OFFSET(type, member)
/* clang-format off */
#define TYPED_OFFSET(type, member) \
	_Generic(((struct options *)NULL)->member, __typeof__(type): offsetof(struct options, member))
/* clang-format on */

#define FLAG(member) PARSED(option_flag, bool, member)
#define TEXT(member) PARSED(option_text, const char *, member)
#define NUMBER(member, from, to) \
	PARSED(option_number, uint64_t, member), .least = (from), .most = (to)
/* A number of bytes: 4096, 4k, 4KB or 4KiB, and so with M and G. All are powers of 1024. */
#define SIZE(member, from, to) PARSED(option_size, uint64_t, member), .least = (from), .most = (to)
#define PATH_MTU(member) PARSED(option_mtu, uint64_t, member), .most = UINT64_MAX
#define IGNORED .parse = NULL
/* An option of the program that the subcommand imitates. */
#define REFUSED(why) .parse = option_refuse, .reason = (why)

/* The contents of rows that several subcommands have. report_begin() has already seen --json. */
#define JSON_OPTION 0, "json", NULL, "write one JSON object to standard output", IGNORED
#define EAL_OPTION 0, "eal", "'ARGS'", "add to or override the EAL arguments", TEXT(eal)

#endif
