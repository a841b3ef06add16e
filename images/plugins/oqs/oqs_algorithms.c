/* SPDX-License-Identifier: GPL-2.0-or-later */

#include "oqs_algorithms.h"

oqs_kem_algorithm_t oqs_kem_algorithms[] = {
#define KEM(name, liboqs_name, id) { name, liboqs_name, id },
#include "kems.inc"
	{}
};

oqs_sig_algorithm_t oqs_sig_algorithms[] = {
#define SIG(name, liboqs_name, id, seed_len, der) \
	{ name, liboqs_name, seed_len, { id, id, { (u_char*)der, sizeof(der) - 1 }, NULL } },
#include "signatures.inc"
	{}
};

oqs_kem_algorithm_t *oqs_kem_by_method(key_exchange_method_t method)
{
	for (oqs_kem_algorithm_t *row = oqs_kem_algorithms; row->name; row++)
	{
		if (row->method == method)
		{
			return row;
		}
	}
	return NULL;
}

oqs_sig_algorithm_t *oqs_sig_by_key_type(key_type_t type)
{
	for (oqs_sig_algorithm_t *row = oqs_sig_algorithms; row->name; row++)
	{
		if (row->pure.type == type)
		{
			return row;
		}
	}
	return NULL;
}

oqs_sig_algorithm_t *oqs_sig_by_identifier(chunk_t identifier)
{
	for (oqs_sig_algorithm_t *row = oqs_sig_algorithms; row->name; row++)
	{
		if (chunk_equals(row->pure.identifier, identifier))
		{
			return row;
		}
	}
	return NULL;
}
