/* SPDX-License-Identifier: GPL-2.0-or-later */

#include "oqs_kem.h"
#include "oqs_algorithms.h"

#include <oqs/oqs.h>

/** The initiator is the side that is asked for its share before it is given one. */
typedef struct {
	key_exchange_t public;
	oqs_kem_algorithm_t *algorithm;
	OQS_KEM *kem;
	/** The initiator's public key or the responder's ciphertext */
	chunk_t own_share;
	/** Set on the initiator only */
	chunk_t secret_key;
	chunk_t shared_secret;
} private_kem_t;

static bool has_length(private_kem_t *this, char *what, chunk_t value, size_t expected)
{
	if (value.len != expected)
	{	/* liboqs takes bare pointers and would read past the end */
		DBG1(DBG_LIB, "%s %s is %zu bytes, but must be %zu",
			 this->algorithm->name, what, value.len, expected);
		return FALSE;
	}
	return TRUE;
}

static bool generate_keypair(private_kem_t *this)
{
	this->own_share = chunk_alloc(this->kem->length_public_key);
	this->secret_key = chunk_alloc(this->kem->length_secret_key);
	if (OQS_KEM_keypair(this->kem, this->own_share.ptr, this->secret_key.ptr) != OQS_SUCCESS)
	{
		DBG1(DBG_LIB, "%s key generation failed", this->algorithm->name);
		chunk_free(&this->own_share);
		chunk_clear(&this->secret_key);
		return FALSE;
	}
	return TRUE;
}

static bool encapsulate(private_kem_t *this, chunk_t public_key)
{
	chunk_free(&this->own_share);
	if (!has_length(this, "public key", public_key, this->kem->length_public_key))
	{
		return FALSE;
	}
	this->own_share = chunk_alloc(this->kem->length_ciphertext);
	if (OQS_KEM_encaps(this->kem, this->own_share.ptr, this->shared_secret.ptr,
					   public_key.ptr) != OQS_SUCCESS)
	{
		DBG1(DBG_LIB, "%s encapsulation failed", this->algorithm->name);
		chunk_free(&this->own_share);
		return FALSE;
	}
	return TRUE;
}

static bool decapsulate(private_kem_t *this, chunk_t ciphertext)
{
	if (!has_length(this, "ciphertext", ciphertext, this->kem->length_ciphertext))
	{
		return FALSE;
	}
	if (OQS_KEM_decaps(this->kem, this->shared_secret.ptr, ciphertext.ptr,
					   this->secret_key.ptr) != OQS_SUCCESS)
	{
		DBG1(DBG_LIB, "%s decapsulation failed", this->algorithm->name);
		return FALSE;
	}
	return TRUE;
}

METHOD(key_exchange_t, get_public_key, bool,
	private_kem_t *this, chunk_t *value)
{
	if (!this->own_share.len && !generate_keypair(this))
	{
		return FALSE;
	}
	*value = chunk_clone(this->own_share);
	return TRUE;
}

METHOD(key_exchange_t, set_public_key, bool,
	private_kem_t *this, chunk_t value)
{
	chunk_clear(&this->shared_secret);
	this->shared_secret = chunk_alloc(this->kem->length_shared_secret);
	if (this->secret_key.len ? decapsulate(this, value) : encapsulate(this, value))
	{
		return TRUE;
	}
	chunk_clear(&this->shared_secret);
	return FALSE;
}

METHOD(key_exchange_t, get_shared_secret, bool,
	private_kem_t *this, chunk_t *secret)
{
	*secret = chunk_clone(this->shared_secret);
	return secret->len != 0;
}

METHOD(key_exchange_t, get_method, key_exchange_method_t,
	private_kem_t *this)
{
	return this->algorithm->method;
}

METHOD(key_exchange_t, destroy, void,
	private_kem_t *this)
{
	chunk_free(&this->own_share);
	chunk_clear(&this->secret_key);
	chunk_clear(&this->shared_secret);
	OQS_KEM_free(this->kem);
	free(this);
}

key_exchange_t *oqs_kem_create(key_exchange_method_t method)
{
	oqs_kem_algorithm_t *algorithm = oqs_kem_by_method(method);
	OQS_KEM *kem = algorithm ? OQS_KEM_new(algorithm->liboqs_name) : NULL;
	private_kem_t *this;

	if (!kem)
	{
		return NULL;
	}
	INIT(this,
		.public = {
			.get_public_key = _get_public_key,
			.set_public_key = _set_public_key,
			.get_shared_secret = _get_shared_secret,
			.get_method = _get_method,
			.destroy = _destroy,
		},
		.algorithm = algorithm,
		.kem = kem,
	);
	return &this->public;
}
