/* SPDX-License-Identifier: GPL-2.0-or-later */

/*
 * Times primitives through the interfaces that charon itself calls. Each round prints
 * {"OPERATION": nanoseconds of CPU time, ...} on a line. All return FALSE on any failure.
 */

#ifndef TOOLBOX_TIMING_H_
#define TOOLBOX_TIMING_H_

#include <library.h>

bool time_key_exchange(key_exchange_method_t method);

bool time_signature(key_type_t type, u_int bits, bool pss, size_t message_bytes);

/** An integrity algorithm of 0 stands for an AEAD. */
bool time_cipher(encryption_algorithm_t cipher, u_int key_bits, integrity_algorithm_t integrity,
				 size_t packet_bytes);

#endif
