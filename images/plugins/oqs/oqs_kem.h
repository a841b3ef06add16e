/* SPDX-License-Identifier: GPL-2.0-or-later */

/* A liboqs KEM as an IKEv2 key exchange method (RFC 9370, section 2.2). */

#ifndef OQS_KEM_H_
#define OQS_KEM_H_

#include <library.h>

/** @return		NULL if the method is not in the plugin's table */
key_exchange_t *oqs_kem_create(key_exchange_method_t method);

#endif
