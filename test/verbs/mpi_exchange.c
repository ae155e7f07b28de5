/* SPDX-License-Identifier: BSD-3-Clause */
/* An MPI program: every rank sends small and large messages to every other, and checks its own. */

#include <stdio.h>
#include <stdlib.h>

#include <mpi.h>

#define LARGE (1 << 18)

static int
value(int from, int to, int index)
{
	return from * 1000003 + to * 1009 + index;
}

static int
exchange(int rank, int ranks, int count)
{
	int *out = calloc((size_t)2 * ranks * count, sizeof(*out)), *in, wrong = 0;

	if (out == NULL)
		return 1;
	in = out + ranks * count;
	for (int i = 0; i < ranks * count; i++)
		out[i] = value(rank, i / count, i % count);
	MPI_Alltoall(out, count, MPI_INT, in, count, MPI_INT, MPI_COMM_WORLD);
	for (int i = 0; i < ranks * count; i++)
		wrong += in[i] != value(i / count, rank, i % count);
	free(out);
	return wrong;
}

int
main(int argc, char **argv)
{
	int rank, ranks, wrong, all_wrong;

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &ranks);
	wrong = exchange(rank, ranks, 1) + exchange(rank, ranks, 1000) +
		exchange(rank, ranks, LARGE);
	MPI_Allreduce(&wrong, &all_wrong, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
	if (rank == 0)
		printf("%d ranks, %d wrong\n", ranks, all_wrong);
	MPI_Finalize();
	return all_wrong != 0;
}
