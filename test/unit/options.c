/* SPDX-License-Identifier: BSD-3-Clause */
/* The command's option tables. test/cli covers the kinds of row that the subcommands have. */

#include "cli/option.h"
#include "cli/report.h"
#include "support/unit.h"

TEST(a_refused_option_is_named_with_its_reason)
{
	static const struct option_row rows[] = {{'z', "zap", "N", NULL, REFUSED("no reason")},
						 {0}};
	char *argv[] = {(char *)"perf", (char *)"--zap=1", NULL}, **operands;

	assert_int_equal(options_parse(&(struct syntax){.rows = rows}, 2, argv, argv, &operands),
			 STATUS_WRONG_CALL);
	assert_string_equal(report_first_error(), "-z (--zap) is not supported: no reason");
}
