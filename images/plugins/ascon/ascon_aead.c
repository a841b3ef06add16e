/* SPDX-License-Identifier: GPL-2.0-or-later */

#include "ascon_aead.h"
#include "ascon_cipher.h"

#include <crypto/iv/iv_gen_seq.h>

#define SALT_BYTES 8
#define IV_BYTES (ASCON_BYTES - SALT_BYTES)

typedef struct {
	aead_t public;
	iv_gen_t *iv_gen;
	uint8_t key_and_salt[ASCON_BYTES + SALT_BYTES];
} private_aead_t;

static void crypt_with_iv(private_aead_t *this, bool decrypt, chunk_t iv, chunk_t associated,
						  chunk_t input, uint8_t *output, uint8_t *tag)
{
	uint8_t nonce[ASCON_BYTES];

	memcpy(nonce, this->key_and_salt + ASCON_BYTES, SALT_BYTES);
	memcpy(nonce + SALT_BYTES, iv.ptr, IV_BYTES);
	ascon_crypt(decrypt, this->key_and_salt, nonce, associated, input, output, tag);
}

METHOD(aead_t, encrypt, bool,
	private_aead_t *this, chunk_t plain, chunk_t associated, chunk_t iv, chunk_t *encrypted)
{
	/* without an output chunk, the caller has left room for the tag after the plaintext */
	uint8_t *output = plain.ptr;

	if (iv.len != IV_BYTES)
	{
		return FALSE;
	}
	if (encrypted)
	{
		*encrypted = chunk_alloc(plain.len + ASCON_BYTES);
		output = encrypted->ptr;
	}
	crypt_with_iv(this, FALSE, iv, associated, plain, output, output + plain.len);
	return TRUE;
}

METHOD(aead_t, decrypt, bool,
	private_aead_t *this, chunk_t encrypted, chunk_t associated, chunk_t iv, chunk_t *plain)
{
	uint8_t tag[ASCON_BYTES];
	chunk_t output;

	if (iv.len != IV_BYTES || encrypted.len < ASCON_BYTES)
	{
		return FALSE;
	}
	encrypted.len -= ASCON_BYTES;
	output = plain ? chunk_alloc(encrypted.len) : encrypted;
	crypt_with_iv(this, TRUE, iv, associated, encrypted, output.ptr, tag);
	if (plain)
	{
		*plain = output;
	}
	if (memeq_const(tag, encrypted.ptr + encrypted.len, ASCON_BYTES))
	{
		return TRUE;
	}
	if (plain)
	{
		chunk_clear(plain);
	}
	return FALSE;
}

METHOD(aead_t, get_block_size, size_t,
	private_aead_t *this)
{
	return 1;
}

METHOD(aead_t, get_icv_size, size_t,
	private_aead_t *this)
{
	return ASCON_BYTES;
}

METHOD(aead_t, get_iv_size, size_t,
	private_aead_t *this)
{
	return IV_BYTES;
}

METHOD(aead_t, get_iv_gen, iv_gen_t*,
	private_aead_t *this)
{
	return this->iv_gen;
}

METHOD(aead_t, get_key_size, size_t,
	private_aead_t *this)
{
	return sizeof(this->key_and_salt);
}

METHOD(aead_t, set_key, bool,
	private_aead_t *this, chunk_t key)
{
	if (key.len != sizeof(this->key_and_salt))
	{
		return FALSE;
	}
	memcpy(this->key_and_salt, key.ptr, key.len);
	return TRUE;
}

METHOD(aead_t, destroy, void,
	private_aead_t *this)
{
	memwipe(this->key_and_salt, sizeof(this->key_and_salt));
	this->iv_gen->destroy(this->iv_gen);
	free(this);
}

aead_t *ascon_aead_create(encryption_algorithm_t algorithm, size_t key_size, size_t salt_size)
{
	private_aead_t *this;

	/* a size of 0 asks for the default */
	if ((key_size && key_size != ASCON_BYTES) || (salt_size && salt_size != SALT_BYTES))
	{
		return NULL;
	}
	INIT(this,
		.public = {
			.encrypt = _encrypt,
			.decrypt = _decrypt,
			.get_block_size = _get_block_size,
			.get_icv_size = _get_icv_size,
			.get_iv_size = _get_iv_size,
			.get_iv_gen = _get_iv_gen,
			.get_key_size = _get_key_size,
			.set_key = _set_key,
			.destroy = _destroy,
		},
		.iv_gen = iv_gen_seq_create(),
	);
	return &this->public;
}
