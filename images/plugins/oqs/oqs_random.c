/* SPDX-License-Identifier: GPL-2.0-or-later */

#include "oqs_random.h"

typedef struct {
	chunk_t unread;
	bool overdrawn;
} seed_source_t;

/** liboqs' hook is process-wide, and other threads must keep real randomness. */
static __thread seed_source_t *seed_source;

static void draw(uint8_t *out, size_t len)
{
	rng_t *rng;

	if (seed_source)
	{
		if (len <= seed_source->unread.len)
		{
			memcpy(out, seed_source->unread.ptr, len);
			seed_source->unread = chunk_skip(seed_source->unread, len);
			return;
		}
		seed_source->overdrawn = TRUE;
	}
	rng = lib->crypto->create_rng(lib->crypto, RNG_STRONG);
	if (!rng || !rng->get_bytes(rng, len, out))
	{	/* the hook cannot report failure, and going on would yield weak keys */
		DBG0(DBG_LIB, "no RNG gave the %zu bytes that liboqs needs", len);
		abort();
	}
	rng->destroy(rng);
}

void oqs_random_install(void)
{
	OQS_randombytes_custom_algorithm(draw);
}

bool oqs_keypair_from_seed(OQS_SIG *sig, chunk_t seed, chunk_t public, chunk_t secret)
{
	seed_source_t source = { .unread = seed };
	OQS_STATUS status;

	seed_source = &source;
	status = OQS_SIG_keypair(sig, public.ptr, secret.ptr);
	seed_source = NULL;
	return status == OQS_SUCCESS && !source.overdrawn && !source.unread.len;
}
