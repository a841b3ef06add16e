/* SPDX-License-Identifier: GPL-2.0-or-later */

#include "oqs_der.h"

#include <asn1/asn1.h>

bool oqs_der_take(chunk_t *input, int tag, chunk_t *content)
{
	chunk_t rest = *input, inner;

	if (asn1_unwrap(&rest, &inner) != tag)
	{
		return FALSE;
	}
	*input = rest;
	*content = inner;
	return TRUE;
}

oqs_sig_algorithm_t *oqs_der_take_algorithm(chunk_t *input)
{
	chunk_t identifier = *input, content;

	if (!oqs_der_take(input, ASN1_SEQUENCE, &content))
	{
		return NULL;
	}
	/* comparing the whole encoding also enforces absent parameters */
	identifier.len -= input->len;
	return oqs_sig_by_identifier(identifier);
}

chunk_t oqs_der_from_builder(va_list args)
{
	chunk_t blob = chunk_empty;
	builder_part_t part;

	while ((part = va_arg(args, builder_part_t)) == BUILD_BLOB_ASN1_DER)
	{
		blob = va_arg(args, chunk_t);
	}
	return part == BUILD_END ? blob : chunk_empty;
}
