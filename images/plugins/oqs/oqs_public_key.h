/* SPDX-License-Identifier: GPL-2.0-or-later */

/* Public keys of the liboqs signature algorithms. */

#ifndef OQS_PUBLIC_KEY_H_
#define OQS_PUBLIC_KEY_H_

#include "oqs_algorithms.h"

/** @return		NULL if the raw key has the wrong length */
public_key_t *oqs_public_key_create(oqs_sig_algorithm_t *algorithm, chunk_t raw);

/** Builder for a SubjectPublicKeyInfo, which holds the raw key (RFC 9881, section 4). */
public_key_t *oqs_public_key_load(key_type_t type, va_list args);

#endif
