/* SPDX-License-Identifier: BSD-3-Clause */
/* A device with several workers on the kernel interface that $ROVE_DEVICE names. */

#include <stdlib.h>

#include "pair.h"

PAIR_TEST(the_workers_reach_each_other)
{
	assert_ok(open_own(A, getenv("ROVE_DEVICE"), 3));
	exchange_among_all(A, A);
	assert_int_equal(counter(A, "drop_unknown_qp") + counter(A, "drop_tx_error"), 0);
}
