/* SPDX-License-Identifier: BSD-3-Clause */
/* Listens on a port of rdma_cm, and forks. Both processes then wait to be killed. */

#include <stdio.h>
#include <unistd.h>

#include <rdma/rdma_cma.h>

#define PORT 1001

int
main(void)
{
	struct sockaddr_in any = {.sin_family = AF_INET, .sin_port = htobe16(PORT)};
	struct rdma_cm_id *id;

	if (rdma_create_id(NULL, &id, NULL, RDMA_PS_TCP) != 0 ||
	    rdma_bind_addr(id, (struct sockaddr *)&any) != 0 || rdma_listen(id, 1) != 0) {
		perror("cannot listen");
		return 1;
	}
	if (fork() == 0)
		fputs("forked\n", stderr);
	pause();
	return 0;
}
