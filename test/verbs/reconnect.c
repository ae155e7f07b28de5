/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * reconnect server|client ADDRESS PORT: the client connects and sends a message, at its start and
 * again at each SIGUSR1. Both keep their connections, and print the number of each message.
 */

#include <err.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include <rdma/rdma_verbs.h>

#define ROUNDS 2

static struct rdma_cm_id *
create_endpoint(struct rdma_addrinfo *address)
{
	struct ibv_qp_init_attr attr = {.cap = {1, 1, 1, 1}, .sq_sig_all = 1};
	struct rdma_cm_id *id;

	if (rdma_create_ep(&id, address, NULL, &attr) != 0)
		err(1, "rdma_create_ep");
	return id;
}

static void
send_one(struct rdma_addrinfo *address)
{
	struct rdma_cm_id *id = create_endpoint(address);
	struct ibv_wc wc;

	if (rdma_connect(id, NULL) != 0)
		err(1, "rdma_connect");
	if (rdma_post_sendv(id, NULL, NULL, 0, 0) != 0 || rdma_get_send_comp(id, &wc) != 1 ||
	    wc.status != IBV_WC_SUCCESS)
		errx(1, "the send failed");
}

static void
receive_one(struct rdma_cm_id *listener)
{
	struct rdma_cm_id *id;
	struct ibv_wc wc;

	if (rdma_get_request(listener, &id) != 0 || rdma_post_recvv(id, NULL, NULL, 0) != 0 ||
	    rdma_accept(id, NULL) != 0)
		err(1, "accepting");
	if (rdma_get_recv_comp(id, &wc) != 1 || wc.status != IBV_WC_SUCCESS)
		errx(1, "the receive failed");
}

int
main(int argc, char **argv)
{
	bool serves = argc == 4 && strcmp(argv[1], "server") == 0;
	struct rdma_addrinfo hints = {serves ? RAI_PASSIVE : 0, .ai_port_space = RDMA_PS_TCP};
	struct rdma_cm_id *listener = NULL;
	struct rdma_addrinfo *address;
	sigset_t resume;

	sigemptyset(&resume);
	sigaddset(&resume, SIGUSR1);
	sigprocmask(SIG_BLOCK, &resume, NULL);
	if (argc != 4 || rdma_getaddrinfo(argv[2], argv[3], &hints, &address) != 0)
		return 2;
	if (serves && rdma_listen(listener = create_endpoint(address), 0) != 0)
		err(1, "rdma_listen");
	dprintf(STDOUT_FILENO, "ready\n");
	for (int round = 1; round <= ROUNDS; round++) {
		serves ? receive_one(listener) : send_one(address);
		dprintf(STDOUT_FILENO, "message %d\n", round);
		if (!serves || round == ROUNDS)
			sigwait(&resume, &(int){0});
	}
	_exit(0);
}
