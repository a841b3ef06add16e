/* SPDX-License-Identifier: GPL-2.0-or-later */

/* Private keys of the liboqs signature algorithms. */

#ifndef OQS_PRIVATE_KEY_H_
#define OQS_PRIVATE_KEY_H_

#include <library.h>

/** Builder for a new key. The type alone fixes its size. */
private_key_t *oqs_private_key_gen(key_type_t type, va_list args);

/** Builder for a PKCS#8 blob. */
private_key_t *oqs_private_key_load(key_type_t type, va_list args);

/** Builder for a key of a given type from a file or blob, as pki asks for a CA's key. */
private_key_t *oqs_private_key_load_typed(key_type_t type, va_list args);

#endif
