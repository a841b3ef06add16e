/* SPDX-License-Identifier: GPL-2.0-or-later */

/* Ascon-128a as strongSwan's AEAD. The key material is the key, then an 8-byte salt. */

#ifndef ASCON_AEAD_H_
#define ASCON_AEAD_H_

#include <library.h>

aead_t *ascon_aead_create(encryption_algorithm_t algorithm, size_t key_size, size_t salt_size);

#endif
