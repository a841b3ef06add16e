/* SPDX-License-Identifier: GPL-2.0-or-later */

/* Feeds liboqs from strongSwan's RNG, or from a seed to rebuild a key pair. */

#ifndef OQS_RANDOM_H_
#define OQS_RANDOM_H_

#include <library.h>
#include <oqs/oqs.h>

/** Make strongSwan's RNG the source of liboqs' random bytes. */
void oqs_random_install(void);

/**
 * Derive the key pair that a seed stands for. liboqs has no call for this, but
 * ML-DSA.KeyGen (FIPS 204, algorithm 1) draws the seed and nothing else.
 *
 * @return		FALSE unless key generation drew exactly the seed
 */
bool oqs_keypair_from_seed(OQS_SIG *sig, chunk_t seed, chunk_t public, chunk_t secret);

#endif
