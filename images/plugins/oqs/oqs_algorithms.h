/* SPDX-License-Identifier: GPL-2.0-or-later */

/* The plugin's algorithms. The rows are generated from the catalogue. */

#ifndef OQS_ALGORITHMS_H_
#define OQS_ALGORITHMS_H_

#include <library.h>
#include <credentials/keys/signature_params.h>

typedef struct {
	/** Proposal keyword and name in logs */
	char *name;
	char *liboqs_name;
	key_exchange_method_t method;
} oqs_kem_algorithm_t;

typedef struct {
	/** Key type for pki --gen and name in logs */
	char *name;
	char *liboqs_name;
	/** Length of the seed that determines a key pair, 0 if there is none */
	size_t seed_len;
	pure_signature_t pure;
} oqs_sig_algorithm_t;

/** Both tables end with a row whose name is NULL. */
extern oqs_kem_algorithm_t oqs_kem_algorithms[];
extern oqs_sig_algorithm_t oqs_sig_algorithms[];

/** The look-ups return NULL for what is not in the tables. */
oqs_kem_algorithm_t *oqs_kem_by_method(key_exchange_method_t method);
oqs_sig_algorithm_t *oqs_sig_by_key_type(key_type_t type);
oqs_sig_algorithm_t *oqs_sig_by_identifier(chunk_t identifier);

#endif
