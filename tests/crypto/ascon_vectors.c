/* SPDX-License-Identifier: GPL-2.0-or-later */

/*
 * Prints Ascon-128a's output for the inputs of its known-answer file: key, nonce, plaintext and
 * associated data all count up from 0, the last two in every length to 32 bytes.
 * It fails unless each output decrypts, in place too, and is refused with one bit flipped.
 */

#include <stdio.h>

#include <library.h>

int main(void)
{
	uint8_t counting[32], key[24];
	chunk_t iv = chunk_create(counting + 8, 8), sealed, opened;
	bool ok = library_init(NULL, "ascon") && lib->plugins->load(lib->plugins, "ascon!");
	aead_t *aead = lib->crypto->create_aead(lib->crypto, ENCR_ASCON_128A, 16, 8);

	for (size_t i = 0; i < sizeof(counting); i++)
	{
		counting[i] = i;
		key[i % sizeof(key)] = i % sizeof(key) % 16;
	}
	ok = ok && aead && aead->set_key(aead, chunk_from_thing(key));
	for (size_t count = 0; ok && count < 33 * 33; count++)
	{
		chunk_t plain = chunk_create(counting, count / 33), data = chunk_create(counting, count % 33);

		ok = aead->encrypt(aead, plain, data, iv, &sealed);
		printf("%+B\n", &sealed);
		sealed.ptr[count % sealed.len] ^= 1;
		ok = ok && !aead->decrypt(aead, sealed, data, iv, &opened);
		sealed.ptr[count % sealed.len] ^= 1;
		ok = ok && aead->decrypt(aead, sealed, data, iv, NULL) && !memcmp(sealed.ptr, counting, plain.len);
		free(sealed.ptr);
	}
	DESTROY_IF(aead);
	library_deinit();
	return !ok;
}
