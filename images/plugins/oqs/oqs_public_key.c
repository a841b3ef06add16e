/* SPDX-License-Identifier: GPL-2.0-or-later */

#include "oqs_public_key.h"
#include "oqs_der.h"

#include <asn1/asn1.h>
#include <oqs/oqs.h>

typedef struct {
	public_key_t public;
	oqs_sig_algorithm_t *algorithm;
	OQS_SIG *sig;
	chunk_t raw;
	chunk_t spki;
	uint8_t raw_sha1[HASH_SIZE_SHA1];
	uint8_t spki_sha1[HASH_SIZE_SHA1];
	refcount_t ref;
} private_public_key_t;

METHOD(public_key_t, get_type, key_type_t,
	private_public_key_t *this)
{
	return this->algorithm->pure.type;
}

METHOD(public_key_t, verify, bool,
	private_public_key_t *this, signature_scheme_t scheme, void *params,
	chunk_t data, chunk_t signature)
{
	if (scheme != this->algorithm->pure.scheme)
	{
		DBG1(DBG_LIB, "a %s key cannot verify a %N signature",
			 this->algorithm->name, signature_scheme_names, scheme);
		return FALSE;
	}
	if (signature.len != this->sig->length_signature)
	{	/* every algorithm in the table has signatures of one length */
		DBG1(DBG_LIB, "%s signature is %zu bytes, but must be %zu",
			 this->algorithm->name, signature.len, this->sig->length_signature);
		return FALSE;
	}
	return OQS_SIG_verify(this->sig, data.ptr, data.len, signature.ptr, signature.len,
						  this->raw.ptr) == OQS_SUCCESS;
}

METHOD(public_key_t, get_keysize, int,
	private_public_key_t *this)
{
	return this->raw.len * BITS_PER_BYTE;
}

METHOD(public_key_t, get_fingerprint, bool,
	private_public_key_t *this, cred_encoding_type_t type, chunk_t *fingerprint)
{
	switch (type)
	{
		case KEYID_PUBKEY_SHA1:
			*fingerprint = chunk_from_thing(this->raw_sha1);
			return TRUE;
		case KEYID_PUBKEY_INFO_SHA1:
			*fingerprint = chunk_from_thing(this->spki_sha1);
			return TRUE;
		default:
			return FALSE;
	}
}

METHOD(public_key_t, get_encoding, bool,
	private_public_key_t *this, cred_encoding_type_t type, chunk_t *encoding)
{
	if (type == PUBKEY_SPKI_ASN1_DER)
	{
		*encoding = chunk_clone(this->spki);
		return TRUE;
	}
	/* the EdDSA part is how the pem plugin takes a ready SubjectPublicKeyInfo */
	return type == PUBKEY_PEM &&
		   lib->encoding->encode(lib->encoding, type, NULL, encoding,
								 CRED_PART_EDDSA_PUB_ASN1_DER, this->spki, CRED_PART_END);
}

METHOD(public_key_t, get_ref, public_key_t*,
	private_public_key_t *this)
{
	ref_get(&this->ref);
	return &this->public;
}

METHOD(public_key_t, destroy, void,
	private_public_key_t *this)
{
	if (ref_put(&this->ref))
	{
		OQS_SIG_free(this->sig);
		free(this->raw.ptr);
		free(this->spki.ptr);
		free(this);
	}
}

static bool compute_fingerprints(private_public_key_t *this)
{
	hasher_t *sha1 = lib->crypto->create_hasher(lib->crypto, HASH_SHA1);
	bool done = sha1 && sha1->get_hash(sha1, this->raw, this->raw_sha1) &&
				sha1->get_hash(sha1, this->spki, this->spki_sha1);

	DESTROY_IF(sha1);
	return done;
}

public_key_t *oqs_public_key_create(oqs_sig_algorithm_t *algorithm, chunk_t raw)
{
	OQS_SIG *sig = OQS_SIG_new(algorithm->liboqs_name);
	private_public_key_t *this;

	if (!sig)
	{
		return NULL;
	}
	if (raw.len != sig->length_public_key)
	{
		DBG1(DBG_LIB, "%s public key is %zu bytes, but must be %zu",
			 algorithm->name, raw.len, sig->length_public_key);
		OQS_SIG_free(sig);
		return NULL;
	}
	INIT(this,
		.public = {
			.get_type = _get_type,
			.verify = _verify,
			.encrypt = (void*)return_false,
			.equals = public_key_equals,
			.get_keysize = _get_keysize,
			.get_fingerprint = _get_fingerprint,
			.has_fingerprint = public_key_has_fingerprint,
			.get_encoding = _get_encoding,
			.get_ref = _get_ref,
			.destroy = _destroy,
		},
		.algorithm = algorithm,
		.sig = sig,
		.raw = chunk_clone(raw),
		.spki = asn1_wrap(ASN1_SEQUENCE, "cm", algorithm->pure.identifier,
						  asn1_bitstring("c", raw)),
		.ref = 1,
	);
	if (!compute_fingerprints(this))
	{
		destroy(this);
		return NULL;
	}
	return &this->public;
}

public_key_t *oqs_public_key_load(key_type_t type, va_list args)
{
	chunk_t blob = oqs_der_from_builder(args), spki, bits;
	oqs_sig_algorithm_t *algorithm;

	if (!oqs_der_take(&blob, ASN1_SEQUENCE, &spki) || blob.len ||
		!(algorithm = oqs_der_take_algorithm(&spki)) ||
		!oqs_der_take(&spki, ASN1_BIT_STRING, &bits) || spki.len ||
		!bits.len || bits.ptr[0] != 0)
	{
		return NULL;
	}
	return oqs_public_key_create(algorithm, chunk_skip(bits, 1));
}
