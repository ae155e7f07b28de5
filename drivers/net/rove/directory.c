/* SPDX-License-Identifier: BSD-3-Clause */
/* Datagram mode's tables of peers and MAC addresses, each an rte_hash that indexes an array. */

#include "directory.h"

#include <rte_hash.h>
#include <rte_malloc.h>

#define MAX_PEERS 4096
#define MAX_MACS 16384
/* Entries to age in each tick, so that all are visited within a second. */
#define AGED_IN_A_TICK(all) ((all) / NR_TICKS(MS_PER_S) + 1)

struct peer_key {
	struct in6_addr gid;
	uint32_t qp_num;
};

struct mac_entry {
	struct nr_peer *peer;
	uint32_t last_seen;
	struct rte_ether_addr mac;
};

struct nr_directory {
	struct rte_hash *peer_index, *mac_index;
	uint32_t next_peer, next_mac; /* to be aged */
	struct nr_peer peers[MAX_PEERS];
	struct peer_key peer_keys[MAX_PEERS];
	struct mac_entry macs[MAX_MACS];
};

static struct rte_hash *
create_index(const struct nr_worker *worker, uint32_t entries, uint32_t key_len)
{
	char name[RTE_HASH_NAMESIZE];

	snprintf(name, sizeof(name), "net_rove_%u_%u", worker->port->port_id, key_len);
	return rte_hash_create(&(struct rte_hash_parameters){
		.name = name,
		.entries = entries,
		.key_len = key_len,
		.socket_id = worker->port->pool->socket_id,
	});
}

struct nr_directory *
nr_directory_create(const struct nr_worker *worker)
{
	struct nr_directory *directory = rte_zmalloc_socket("net_rove", sizeof(*directory), 0,
							    worker->port->pool->socket_id);

	if (directory == NULL)
		return NULL;
	directory->peer_index = create_index(worker, MAX_PEERS, sizeof(struct peer_key));
	directory->mac_index = create_index(worker, MAX_MACS, RTE_ETHER_ADDR_LEN);
	if (directory->peer_index != NULL && directory->mac_index != NULL)
		return directory;
	nr_directory_destroy(directory);
	return NULL;
}

static void
clear_peer(struct nr_peer *peer)
{
	if (peer->ah != NULL)
		rove_ah_destroy(peer->ah);
	rte_pktmbuf_free(peer->partial);
	*peer = (struct nr_peer){0};
}

void
nr_directory_destroy(struct nr_directory *directory)
{
	if (directory == NULL)
		return;
	for (unsigned int i = 0; i < MAX_PEERS; i++)
		clear_peer(&directory->peers[i]);
	rte_hash_free(directory->peer_index);
	rte_hash_free(directory->mac_index);
	rte_free(directory);
}

struct nr_peer *
nr_directory_sender(struct nr_worker *worker, const struct rove_wc *wc)
{
	struct nr_directory *directory = worker->datagram.directory;
	const char *grh = rte_pktmbuf_mtod(wc->mbuf, char *) - ROVE_GRH_SIZE;
	struct peer_key key = {.qp_num = wc->src_qp};
	struct nr_peer *peer;
	struct rove_av av;
	int32_t position;

	if (rove_av_from_grh(worker->device, grh, &av) < 0)
		return NULL;
	key.gid = av.dgid;
	position = rte_hash_add_key(directory->peer_index, &key);
	if (position < 0)
		return NULL;
	peer = &directory->peers[position];
	if (unlikely(peer->ah == NULL)) {
		if (rove_ah_create(worker->datagram.pd, &av, &peer->ah) < 0) {
			rte_hash_del_key(directory->peer_index, &key);
			return NULL;
		}
		directory->peer_keys[position] = key;
		peer->qp_num = wc->src_qp;
		peer->needed = worker->sent.tail;
	}
	peer->last_seen = worker->now;
	return peer;
}

bool
nr_directory_learn(struct nr_worker *worker, const struct rte_ether_addr *mac, struct nr_peer *peer)
{
	struct nr_directory *directory = worker->datagram.directory;
	int32_t position = rte_hash_add_key(directory->mac_index, mac);
	struct mac_entry *mac_entry;

	if (position < 0)
		return false;
	mac_entry = &directory->macs[position];
	if (mac_entry->peer != NULL)
		mac_entry->peer->macs--;
	*mac_entry = (struct mac_entry){peer, worker->now, *mac};
	peer->macs++;
	return true;
}

struct nr_peer *
nr_directory_find(const struct nr_directory *directory, const struct rte_ether_addr *mac)
{
	int32_t position = rte_hash_lookup(directory->mac_index, mac);

	return position >= 0 ? directory->macs[position].peer : NULL;
}

void
nr_directory_age(struct nr_worker *worker)
{
	struct nr_directory *directory = worker->datagram.directory;
	uint32_t age = NR_TICKS(worker->port->args.age_s * MS_PER_S);

	for (unsigned int i = 0; i < AGED_IN_A_TICK(MAX_MACS); i++) {
		struct mac_entry *mac_entry = &directory->macs[directory->next_mac++ % MAX_MACS];

		if (mac_entry->peer == NULL || !nr_is_due(worker, mac_entry->last_seen + age))
			continue;
		rte_hash_del_key(directory->mac_index, &mac_entry->mac);
		mac_entry->peer->macs--;
		mac_entry->peer = NULL;
	}
	for (unsigned int i = 0; i < AGED_IN_A_TICK(MAX_PEERS); i++) {
		uint32_t position = directory->next_peer++ % MAX_PEERS;
		struct nr_peer *peer = &directory->peers[position];
		bool needed = peer->needed - worker->sent.tail - 1 < nr_sent_count(worker);

		if (peer->ah == NULL || peer->macs > 0 || needed ||
		    !nr_is_due(worker, peer->last_seen + age))
			continue;
		worker->counters[NR_RX_INCOMPLETE] += peer->partial != NULL;
		rte_hash_del_key(directory->peer_index, &directory->peer_keys[position]);
		clear_peer(peer);
	}
}
