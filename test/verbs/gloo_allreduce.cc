/* SPDX-License-Identifier: BSD-3-Clause */
/* gloo-allreduce RANK DIRECTORY: one of two ranks that sum a vector over Gloo's verbs transport. */

#include <algorithm>
#include <cstdio>
#include <vector>

#include <gloo/allreduce_ring_chunked.h>
#include <gloo/rendezvous/context.h>
#include <gloo/rendezvous/file_store.h>
#include <gloo/transport/ibverbs/device.h>

int
main(int, char **argv)
{
	const int rank = atoi(argv[1]), count = 1 << 18;
	auto device = gloo::transport::ibverbs::CreateDevice({"rove0", 1, 1});
	auto context = std::make_shared<gloo::rendezvous::Context>(rank, 2);
	gloo::rendezvous::FileStore store(argv[2]);
	std::vector<int> values(count, rank + 1);

	context->connectFullMesh(store, device);
	gloo::AllreduceRingChunked<int>(context, {values.data()}, count).run();
	printf("%td wrong\n", count - std::count(values.begin(), values.end(), 3));
}
