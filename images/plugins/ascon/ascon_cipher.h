/* SPDX-License-Identifier: GPL-2.0-or-later */

/*
 * Ascon-128a, version 1.2 as submitted to NIST (Dobraunig, Eichlseder, Mendel and Schlaeffer).
 * It is not the Ascon-AEAD128 of SP 800-232, which has another IV and byte order.
 */

#ifndef ASCON_CIPHER_H_
#define ASCON_CIPHER_H_

#include <library.h>

/** The size of key, nonce, tag and block alike. */
#define ASCON_BYTES 16

/** Encrypt or decrypt input into output, which may be the same buffer, and compute the tag. */
void ascon_crypt(bool decrypt, uint8_t key[ASCON_BYTES], uint8_t nonce[ASCON_BYTES],
				 chunk_t associated, chunk_t input, uint8_t *output, uint8_t tag[ASCON_BYTES]);

#endif
