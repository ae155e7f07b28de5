/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Prints what one ICRC variant makes of the bytes on standard input, at every length. It needs
 * only the C library, so that it can be cross-compiled. test_icrc.py checks it against zlib.
 */

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "wire/icrc.h"

#define MAX_LEN 4200
#define ALIGNMENTS 64
#define SEED 0x12345678
#define CANARY 0xa5

static uint8_t input[MAX_LEN + RV_ICRC_PREFIX_LEN];

static void
die(const char *what, size_t len, size_t alignment)
{
	fprintf(stderr, "%s at length %zu and alignment %zu\n", what, len, alignment);
	exit(1);
}

/* Nothing follows the bytes, so that a sanitizer sees any access beyond them. */
static uint8_t *
place(size_t len, size_t alignment)
{
	void *memory;

	if (posix_memalign(&memory, ALIGNMENTS, alignment + len + (alignment + len == 0)) != 0)
		die("no memory", len, alignment);
	memcpy((uint8_t *)memory + alignment, input, len);
	return (uint8_t *)memory + alignment;
}

static uint32_t
of_packet(const struct rv_icrc *icrc, size_t len, size_t alignment, size_t ipv6)
{
	uint8_t *start = place(RV_ICRC_PREFIX_LEN + len, alignment);
	uint32_t crc = icrc->packet(start + RV_ICRC_PREFIX_LEN, len, ipv6);
	size_t rest = rv_icrc_after_bth(len, ipv6);

	if (rest % 64 == 0) {
		static uint8_t copy[MAX_LEN + 2 * ALIGNMENTS];
		uint8_t *to = copy + alignment * 7 % ALIGNMENTS;

		memset(to, CANARY, rest + 1);
		if (icrc->packet_and_copy(start + RV_ICRC_PREFIX_LEN, len, ipv6, to, input + 3) !=
			    crc ||
		    memcmp(to, input + 3, rest) != 0 || to[rest] != CANARY)
			die("a wrong copy beside a CRC", len, alignment);
	}
	free(start - alignment);
	return crc;
}

static uint32_t
of_seal(const struct rv_icrc *icrc, size_t len, size_t alignment, size_t head_len)
{
	static uint8_t output[ALIGNMENTS + 64 + MAX_LEN + 16];
	uint8_t *from = place(len, alignment), *head = output + (alignment * 5 + len) % ALIGNMENTS;
	uint8_t *to = head + head_len, *end = to + (len + 3) / 4 * 4;

	memset(head, CANARY, head_len + len + 16);
	icrc->seal(SEED, head, input + 100, head_len, from, len);
	if (memcmp(head, input + 100, head_len) != 0 || memcmp(to, input, len) != 0 ||
	    memcmp(to + len, "\0\0", end - to - len) != 0 || end[4] != CANARY)
		die("a wrong copy", len, alignment);
	free(from - alignment);
	return ~rv_load32(end);
}

/* The packets' ICRCs come from seal(), and zlib checks that. */
static void
check_match(const struct rv_icrc *icrc, size_t len)
{
	static uint8_t packets[3][RV_ICRC_HEAD_LEN + 256 + 4];
	const uint8_t *icrcs[3];

	for (size_t i = 0; i < 3; i++) {
		icrc->seal(SEED, packets[i], input, RV_ICRC_HEAD_LEN, input + i, len);
		icrcs[i] = packets[i] + RV_ICRC_HEAD_LEN + len;
	}
	if (icrc->match(icrcs, 2, len) != 2)
		die("a right ICRC is refused", len, 0);
	for (size_t bit = 0; bit < 8 * (len + 4); bit++) {
		packets[2][RV_ICRC_HEAD_LEN + bit / 8] ^= 1 << bit % 8;
		if (icrc->match(icrcs, 2, len) != 1)
			die("a flipped bit is missed", len, 0);
		packets[2][RV_ICRC_HEAD_LEN + bit / 8] ^= 1 << bit % 8;
	}
}

static void
print(const char *name, uint32_t (*of)(const struct rv_icrc *, size_t, size_t, size_t),
      const struct rv_icrc *icrc, size_t len, size_t argument)
{
	uint32_t crc = of(icrc, len, 0, argument);

	for (size_t alignment = 1; alignment < ALIGNMENTS; alignment++)
		if (of(icrc, len, alignment, argument) != crc)
			die("another CRC", len, alignment);
	printf("%s %zu %zu %u\n", name, len, argument, crc);
}

int
main(int argc, char **argv)
{
	const struct rv_icrc *const *variant = rv_icrc_variants;

	if (argc < 2) {
		for (; *variant != NULL; variant++)
			if ((*variant)->usable == NULL || (*variant)->usable())
				puts((*variant)->name);
		printf("chosen %s\n", rv_icrc.name);
		return 0;
	}
	while (*variant != NULL && strcmp((*variant)->name, argv[1]) != 0)
		variant++;
	if (*variant == NULL || fread(input, sizeof(input), 1, stdin) != 1)
		die("no such variant, or too little input", 0, 0);

	for (size_t len = 4; len <= 256; len += 4)
		check_match(*variant, len);
	for (size_t len = 0; len <= MAX_LEN; len++) {
		/* Short payloads meet every length of head, and long ones take them in turn. */
		for (size_t head = 0; head < 8; head++)
			if (len < 300 || head == len / 32 % 8)
				print("seal", of_seal, *variant, len, RV_ICRC_HEAD_LEN + 4 * head);
		for (size_t ipv6 = 0; ipv6 < 2; ipv6++)
			if (len % 4 == 0 && RV_ICRC_PREFIX_LEN + len >= RV_ICRC_MASKED_LEN(ipv6))
				print("packet", of_packet, *variant, len, ipv6);
	}
	return 0;
}
