/* SPDX-License-Identifier: GPL-2.0-or-later */

#include "oqs_pkcs8.h"
#include "oqs_der.h"

#include <asn1/asn1.h>

static bool parse_choice(chunk_t choice, oqs_pkcs8_t *parsed)
{
	chunk_t both;

	if (oqs_der_take(&choice, ASN1_SEQUENCE, &both))
	{
		return oqs_der_take(&both, ASN1_OCTET_STRING, &parsed->seed) &&
			   oqs_der_take(&both, ASN1_OCTET_STRING, &parsed->expanded) &&
			   !both.len && !choice.len;
	}
	return (oqs_der_take(&choice, ASN1_CONTEXT_S_0, &parsed->seed) ||
			oqs_der_take(&choice, ASN1_OCTET_STRING, &parsed->expanded)) && !choice.len;
}

bool oqs_pkcs8_parse(chunk_t blob, oqs_pkcs8_t *parsed)
{
	chunk_t info, version, choice;

	*parsed = (oqs_pkcs8_t){};
	/* attributes and a public key may follow (RFC 5958, section 2); neither is needed */
	return oqs_der_take(&blob, ASN1_SEQUENCE, &info) && !blob.len &&
		   oqs_der_take(&info, ASN1_INTEGER, &version) &&
		   version.len == 1 && version.ptr[0] <= 1 &&
		   (parsed->algorithm = oqs_der_take_algorithm(&info)) &&
		   oqs_der_take(&info, ASN1_OCTET_STRING, &choice) &&
		   parse_choice(choice, parsed);
}

chunk_t oqs_pkcs8_build(oqs_pkcs8_t *key)
{
	chunk_t choice = key->seed.len ? asn1_wrap(ASN1_CONTEXT_S_0, "c", key->seed)
								   : asn1_wrap(ASN1_OCTET_STRING, "c", key->expanded);

	return asn1_wrap(ASN1_SEQUENCE, "ccs", ASN1_INTEGER_0, key->algorithm->pure.identifier,
					 asn1_wrap(ASN1_OCTET_STRING, "s", choice));
}
