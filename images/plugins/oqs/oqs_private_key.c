/* SPDX-License-Identifier: GPL-2.0-or-later */

#include "oqs_private_key.h"
#include "oqs_der.h"
#include "oqs_pkcs8.h"
#include "oqs_public_key.h"
#include "oqs_random.h"

typedef struct {
	private_key_t public;
	oqs_sig_algorithm_t *algorithm;
	OQS_SIG *sig;
	signature_params_t scheme;
	chunk_t seed;
	/** One buffer, as it is stored: raw_secret, then raw_public */
	chunk_t pair, raw_secret, raw_public;
	public_key_t *public_key;
	refcount_t ref;
} private_private_key_t;

METHOD(private_key_t, get_type, key_type_t,
	private_private_key_t *this)
{
	return this->algorithm->pure.type;
}

METHOD(private_key_t, supported_signature_schemes, enumerator_t*,
	private_private_key_t *this)
{
	return enumerator_create_single(&this->scheme, NULL);
}

METHOD(private_key_t, sign, bool,
	private_private_key_t *this, signature_scheme_t scheme, void *params,
	chunk_t data, chunk_t *signature)
{
	if (scheme != this->scheme.scheme)
	{
		DBG1(DBG_LIB, "a %s key cannot make a %N signature",
			 this->algorithm->name, signature_scheme_names, scheme);
		return FALSE;
	}
	/* pure mode with an empty context, as draft-ietf-ipsecme-ikev2-pqc-auth asks */
	*signature = chunk_alloc(this->sig->length_signature);
	if (OQS_SIG_sign(this->sig, signature->ptr, &signature->len, data.ptr, data.len,
					 this->raw_secret.ptr) != OQS_SUCCESS)
	{
		DBG1(DBG_LIB, "%s signing failed", this->algorithm->name);
		chunk_free(signature);
		return FALSE;
	}
	return TRUE;
}

METHOD(private_key_t, get_keysize, int,
	private_private_key_t *this)
{
	return this->public_key->get_keysize(this->public_key);
}

METHOD(private_key_t, get_public_key, public_key_t*,
	private_private_key_t *this)
{
	return this->public_key->get_ref(this->public_key);
}

METHOD(private_key_t, get_fingerprint, bool,
	private_private_key_t *this, cred_encoding_type_t type, chunk_t *fingerprint)
{
	return this->public_key->get_fingerprint(this->public_key, type, fingerprint);
}

METHOD(private_key_t, get_encoding, bool,
	private_private_key_t *this, cred_encoding_type_t type, chunk_t *encoding)
{
	oqs_pkcs8_t key = { this->algorithm, this->seed, this->pair };
	chunk_t der;
	bool encoded;

	if (type == PRIVKEY_ASN1_DER)
	{
		*encoding = oqs_pkcs8_build(&key);
		return TRUE;
	}
	if (type != PRIVKEY_PEM)
	{
		return FALSE;
	}
	/* the EdDSA part is how the pem plugin takes ready PKCS#8 */
	der = oqs_pkcs8_build(&key);
	encoded = lib->encoding->encode(lib->encoding, type, NULL, encoding,
									CRED_PART_EDDSA_PRIV_ASN1_DER, der, CRED_PART_END);
	chunk_clear(&der);
	return encoded;
}

METHOD(private_key_t, get_ref, private_key_t*,
	private_private_key_t *this)
{
	ref_get(&this->ref);
	return &this->public;
}

METHOD(private_key_t, destroy, void,
	private_private_key_t *this)
{
	if (ref_put(&this->ref))
	{
		DESTROY_IF(this->public_key);
		OQS_SIG_free(this->sig);
		chunk_clear(&this->seed);
		chunk_clear(&this->pair);
		free(this);
	}
}

/** A key with room for its pair, which the caller fills in before finish(). */
static private_private_key_t *create_empty(oqs_sig_algorithm_t *algorithm)
{
	OQS_SIG *sig = algorithm ? OQS_SIG_new(algorithm->liboqs_name) : NULL;
	private_private_key_t *this;

	if (!sig)
	{
		return NULL;
	}
	INIT(this,
		.public = {
			.get_type = _get_type,
			.supported_signature_schemes = _supported_signature_schemes,
			.sign = _sign,
			.decrypt = (void*)return_false,
			.get_keysize = _get_keysize,
			.get_public_key = _get_public_key,
			.equals = private_key_equals,
			.belongs_to = private_key_belongs_to,
			.get_fingerprint = _get_fingerprint,
			.has_fingerprint = private_key_has_fingerprint,
			.get_encoding = _get_encoding,
			.get_ref = _get_ref,
			.destroy = _destroy,
		},
		.algorithm = algorithm,
		.sig = sig,
		.scheme = { .scheme = algorithm->pure.scheme },
		.pair = chunk_alloc(sig->length_secret_key + sig->length_public_key),
		.ref = 1,
	);
	this->raw_secret = chunk_create(this->pair.ptr, sig->length_secret_key);
	this->raw_public = chunk_skip(this->pair, sig->length_secret_key);
	return this;
}

static private_key_t *finish(private_private_key_t *this, bool filled)
{
	if (filled && (this->public_key = oqs_public_key_create(this->algorithm, this->raw_public)))
	{
		return &this->public;
	}
	destroy(this);
	return NULL;
}

static bool fill_from_seed(private_private_key_t *this, oqs_pkcs8_t *key)
{
	if (key->seed.len != this->algorithm->seed_len)
	{
		DBG1(DBG_LIB, "%s seed is %zu bytes, but must be %zu",
			 this->algorithm->name, key->seed.len, this->algorithm->seed_len);
		return FALSE;
	}
	this->seed = chunk_clone(key->seed);
	if (!oqs_keypair_from_seed(this->sig, this->seed, this->raw_public, this->raw_secret))
	{
		return FALSE;
	}
	if (key->expanded.len && !chunk_equals_const(key->expanded, this->raw_secret))
	{
		DBG1(DBG_LIB, "%s expanded key does not come from its seed", this->algorithm->name);
		return FALSE;
	}
	return TRUE;
}

static bool fill_from_pair(private_private_key_t *this, chunk_t pair)
{
	chunk_t message = chunk_from_str("pairwise consistency"), signature = chunk_empty;
	bool matches;

	if (pair.len != this->pair.len)
	{
		DBG1(DBG_LIB, "%s key has no seed and %zu bytes, but secret and public key are %zu",
			 this->algorithm->name, pair.len, this->pair.len);
		return FALSE;
	}
	memcpy(this->pair.ptr, pair.ptr, pair.len);
	matches = sign(this, this->scheme.scheme, NULL, message, &signature) &&
			  OQS_SIG_verify(this->sig, message.ptr, message.len, signature.ptr, signature.len,
							 this->raw_public.ptr) == OQS_SUCCESS;
	free(signature.ptr);
	if (!matches)
	{
		DBG1(DBG_LIB, "%s secret key does not match its public key", this->algorithm->name);
	}
	return matches;
}

private_key_t *oqs_private_key_gen(key_type_t type, va_list args)
{
	private_private_key_t *this;

	if (va_arg(args, builder_part_t) != BUILD_KEY_SIZE ||
		!(this = create_empty(oqs_sig_by_key_type(type))))
	{
		return NULL;
	}
	if (!this->algorithm->seed_len)
	{
		return finish(this, OQS_SIG_keypair(this->sig, this->raw_public.ptr,
											this->raw_secret.ptr) == OQS_SUCCESS);
	}
	this->seed = chunk_alloc(this->algorithm->seed_len);
	OQS_randombytes(this->seed.ptr, this->seed.len);
	return finish(this, oqs_keypair_from_seed(this->sig, this->seed, this->raw_public,
											  this->raw_secret));
}

private_key_t *oqs_private_key_load(key_type_t type, va_list args)
{
	private_private_key_t *this;
	oqs_pkcs8_t key;

	if (!oqs_pkcs8_parse(oqs_der_from_builder(args), &key) ||
		!(this = create_empty(key.algorithm)))
	{
		return NULL;
	}
	return finish(this, key.seed.len ? fill_from_seed(this, &key)
									 : fill_from_pair(this, key.expanded));
}

private_key_t *oqs_private_key_load_typed(key_type_t type, va_list args)
{
	builder_part_t part = va_arg(args, builder_part_t);
	private_key_t *key = NULL;

	/* the pem plugin reads files and PEM only for KEY_ANY and the built-in types */
	if (part == BUILD_FROM_FILE)
	{
		key = lib->creds->create(lib->creds, CRED_PRIVATE_KEY, KEY_ANY,
								 part, va_arg(args, char*), BUILD_END);
	}
	else if (part == BUILD_BLOB || part == BUILD_BLOB_PEM || part == BUILD_BLOB_ASN1_DER)
	{
		key = lib->creds->create(lib->creds, CRED_PRIVATE_KEY, KEY_ANY,
								 part, va_arg(args, chunk_t), BUILD_END);
	}
	if (key && key->get_type(key) != type)
	{
		DBG1(DBG_LIB, "the private key is %N, but must be %N",
			 key_type_names, key->get_type(key), key_type_names, type);
		key->destroy(key);
		return NULL;
	}
	return key;
}
