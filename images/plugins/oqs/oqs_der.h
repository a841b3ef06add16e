/* SPDX-License-Identifier: GPL-2.0-or-later */

/* The steps that both key parsers take. */

#ifndef OQS_DER_H_
#define OQS_DER_H_

#include "oqs_algorithms.h"

/** Take the next element off input, if it has the given tag. */
bool oqs_der_take(chunk_t *input, int tag, chunk_t *content);

/** Take an AlgorithmIdentifier off input, if it is one of the plugin's. */
oqs_sig_algorithm_t *oqs_der_take_algorithm(chunk_t *input);

/** The DER blob among a builder's arguments; empty if there are other arguments. */
chunk_t oqs_der_from_builder(va_list args);

#endif
