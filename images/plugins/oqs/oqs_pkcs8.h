/* SPDX-License-Identifier: GPL-2.0-or-later */

/*
 * The PKCS#8 form of private keys.
 *
 * ML-DSA follows RFC 9881, section 6: the seed is written, and the seed or the
 * seed with the expanded key is read. Algorithms without a seed store the
 * secret key followed by the public key, which liboqs cannot recompute.
 */

#ifndef OQS_PKCS8_H_
#define OQS_PKCS8_H_

#include "oqs_algorithms.h"

/** Chunks point into the parsed blob, and are empty where it has no such part. */
typedef struct {
	oqs_sig_algorithm_t *algorithm;
	chunk_t seed;
	chunk_t expanded;
} oqs_pkcs8_t;

bool oqs_pkcs8_parse(chunk_t blob, oqs_pkcs8_t *parsed);

/** Encode the seed if there is one, and otherwise the expanded key. */
chunk_t oqs_pkcs8_build(oqs_pkcs8_t *key);

#endif
