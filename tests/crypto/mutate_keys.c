/* SPDX-License-Identifier: GPL-2.0-or-later */

/*
 * Feeds the key parsers and the signature check with seeded mutations of a real key.
 * Each input is a heap block of its exact size, so that ASan sees any read past its end.
 *
 *   mutate_keys TYPE
 */

#include <stdio.h>

#include <library.h>

#define ROUNDS 1500
/** The DER structure lies in the first bytes; the rest is opaque key material. */
#define STRUCTURE_BYTES 40

#define REQUIRE(condition) \
	if (!(condition)) { fprintf(stderr, "line %d: %s\n", __LINE__, #condition); exit(1); }

static chunk_t mutation(chunk_t blob, int round)
{
	size_t head = min(blob.len, STRUCTURE_BYTES);
	chunk_t copy;

	if (round % 3 == 0)
	{
		return chunk_clone(chunk_create(blob.ptr, random() % (round % 2 ? head : blob.len)));
	}
	copy = chunk_clone(blob);
	copy.ptr[random() % (round % 30 == 1 ? blob.len : head)] ^= 1 + random() % 255;
	return copy;
}

static void *load(credential_type_t kind, chunk_t blob)
{
	return lib->creds->create(lib->creds, kind, KEY_ANY, BUILD_BLOB_ASN1_DER, blob, BUILD_END);
}

int main(int argc, char *argv[])
{
	chunk_t message = chunk_from_str("message"), pkcs8, spki, signature, blob;
	private_key_t *private, *other_private;
	public_key_t *public, *other_public;
	signature_params_t *params;
	enumerator_t *schemes;
	int refused = 0;
	key_type_t type;

	REQUIRE(argc == 2 && library_init(NULL, "mutate_keys"));
	REQUIRE(lib->plugins->load(lib->plugins, "oqs! random openssl"));
	dbg_default_set_level(LEVEL_SILENT);
	REQUIRE(enum_from_name(key_type_names, argv[1], &type));
	private = lib->creds->create(lib->creds, CRED_PRIVATE_KEY, type, BUILD_KEY_SIZE, 0, BUILD_END);
	REQUIRE(private && private->get_encoding(private, PRIVKEY_ASN1_DER, &pkcs8));
	public = private->get_public_key(private);
	REQUIRE(public->get_encoding(public, PUBKEY_SPKI_ASN1_DER, &spki));
	schemes = private->supported_signature_schemes(private);
	REQUIRE(schemes->enumerate(schemes, &params));
	schemes->destroy(schemes);

	other_private = load(CRED_PRIVATE_KEY, pkcs8);
	other_public = load(CRED_PUBLIC_KEY, spki);
	REQUIRE(other_private && other_private->sign(other_private, params->scheme, NULL, message, &signature));
	REQUIRE(other_public && other_public->verify(other_public, params->scheme, NULL, message, signature));
	REQUIRE(!public->verify(public, params->scheme + 1, NULL, message, signature));
	other_private->destroy(other_private);
	other_public->destroy(other_public);

	srandom(1);
	for (int round = 0; round < ROUNDS; round++)
	{
		blob = mutation(spki, round);
		other_public = load(CRED_PUBLIC_KEY, blob);
		refused += !other_public;
		DESTROY_IF(other_public);
		free(blob.ptr);

		/* a stored pair is checked by signing, which is slow for some algorithms */
		blob = mutation(pkcs8, round);
		if (round < 3 || pkcs8.len < 60 || blob.len < pkcs8.len || !memeq(blob.ptr, pkcs8.ptr, 16))
		{
			other_private = load(CRED_PRIVATE_KEY, blob);
			REQUIRE(!other_private || blob.len == pkcs8.len);
			DESTROY_IF(other_private);
		}
		free(blob.ptr);

		if (round < 60)
		{
			blob = mutation(signature, round);
			REQUIRE(!public->verify(public, params->scheme, NULL, message, blob));
			free(blob.ptr);
		}
	}
	REQUIRE(refused > ROUNDS / 3 && refused < ROUNDS);

	free(pkcs8.ptr);
	free(spki.ptr);
	free(signature.ptr);
	public->destroy(public);
	private->destroy(private);
	library_deinit();
	return 0;
}
