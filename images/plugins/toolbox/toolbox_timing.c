/* SPDX-License-Identifier: GPL-2.0-or-later */

#include "toolbox_timing.h"

#include <inttypes.h>
#include <stdio.h>
#include <time.h>

#define LEAST_ROUNDS 5
#define MOST_ROUNDS 300
#define BUDGET_NS 250000000
/** One packet is too quick for the clock. */
#define PACKETS_IN_A_ROUND 200

static int64_t cpu_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

static int64_t lap_ns(int64_t *since)
{
	int64_t before = *since;

	return (*since = cpu_ns()) - before;
}

/** Round 0 warms the caches, and is not printed. */
static bool another_round(int round, int64_t began)
{
	return round <= LEAST_ROUNDS || (round <= MOST_ROUNDS && cpu_ns() - began < BUDGET_NS);
}

static bool key_exchange_round(key_exchange_method_t method, bool print)
{
	chunk_t offer = chunk_empty, answer = chunk_empty, ours = chunk_empty, theirs = chunk_empty;
	int64_t clock = cpu_ns(), keygen, encapsulate, decapsulate;
	key_exchange_t *initiator, *responder;
	bool ok;

	initiator = lib->crypto->create_ke(lib->crypto, method);
	ok = initiator && initiator->get_public_key(initiator, &offer);
	keygen = lap_ns(&clock);
	responder = lib->crypto->create_ke(lib->crypto, method);
	ok = ok && responder && responder->set_public_key(responder, offer) &&
		 responder->get_public_key(responder, &answer) &&
		 responder->get_shared_secret(responder, &theirs);
	encapsulate = lap_ns(&clock);
	ok = ok && initiator->set_public_key(initiator, answer) &&
		 initiator->get_shared_secret(initiator, &ours);
	decapsulate = lap_ns(&clock);
	ok = ok && chunk_equals(ours, theirs);
	if (ok && print)
	{
		printf("{\"keygen\":%" PRId64 ",\"encapsulate\":%" PRId64 ",\"decapsulate\":%" PRId64 "}\n",
			   keygen, encapsulate, decapsulate);
	}
	free(offer.ptr);
	free(answer.ptr);
	chunk_clear(&ours);
	chunk_clear(&theirs);
	DESTROY_IF(initiator);
	DESTROY_IF(responder);
	return ok;
}

bool time_key_exchange(key_exchange_method_t method)
{
	int64_t began = cpu_ns();
	bool ok = TRUE;

	for (int round = 0; ok && another_round(round, began); round++)
	{
		ok = key_exchange_round(method, round);
	}
	return ok;
}

/** The scheme that charon's pubkey authenticator would choose. */
static signature_params_t *preferred_scheme(private_key_t *key, bool pss)
{
	signature_params_t *scheme, *found = NULL;
	enumerator_t *schemes = key->supported_signature_schemes
							? key->supported_signature_schemes(key)
							: signature_schemes_for_key(key->get_type(key), key->get_keysize(key));

	while (!found && schemes->enumerate(schemes, &scheme))
	{
		if (pss == (scheme->scheme == SIGN_RSA_EMSA_PSS))
		{
			found = signature_params_clone(scheme);
		}
	}
	schemes->destroy(schemes);
	return found;
}

static bool time_signing(private_key_t *key, bool pss, chunk_t message)
{
	signature_params_t *scheme = preferred_scheme(key, pss);
	public_key_t *public = key->get_public_key(key);
	int64_t began = cpu_ns();
	bool ok = scheme && public;

	for (int round = 0; ok && another_round(round, began); round++)
	{
		chunk_t signature = chunk_empty;
		int64_t clock = cpu_ns(), sign, verify;

		message.ptr[0] = round;
		ok = key->sign(key, scheme->scheme, scheme->params, message, &signature);
		sign = lap_ns(&clock);
		ok = ok && public->verify(public, scheme->scheme, scheme->params, message, signature);
		verify = lap_ns(&clock);
		if (ok && round)
		{
			printf("{\"sign\":%" PRId64 ",\"verify\":%" PRId64 "}\n", sign, verify);
		}
		free(signature.ptr);
	}
	DESTROY_IF(public);
	signature_params_destroy(scheme);
	return ok;
}

bool time_signature(key_type_t type, u_int bits, bool pss, size_t message_bytes)
{
	chunk_t message = chunk_create(calloc(1, message_bytes), message_bytes);
	int64_t began = cpu_ns();
	private_key_t *key = NULL;
	bool ok = TRUE;

	for (int round = 0; ok && another_round(round, began); round++)
	{
		int64_t clock;

		DESTROY_IF(key);
		clock = cpu_ns();
		key = lib->creds->create(lib->creds, CRED_PRIVATE_KEY, type, BUILD_KEY_SIZE, bits, BUILD_END);
		ok = key != NULL;
		if (ok && round)
		{
			printf("{\"keygen\":%" PRId64 "}\n", lap_ns(&clock));
		}
	}
	ok = ok && time_signing(key, pss, message);
	DESTROY_IF(key);
	free(message.ptr);
	return ok;
}

static aead_t *create_transform(encryption_algorithm_t cipher, u_int key_bits,
								integrity_algorithm_t integrity)
{
	crypter_t *crypter;
	signer_t *signer;

	if (!integrity)
	{
		return lib->crypto->create_aead(lib->crypto, cipher, key_bits / 8, 0);
	}
	crypter = lib->crypto->create_crypter(lib->crypto, cipher, key_bits / 8);
	signer = lib->crypto->create_signer(lib->crypto, integrity);
	if (crypter && signer)
	{
		return aead_create(crypter, signer, iv_gen_create_for_alg(cipher));
	}
	DESTROY_IF(crypter);
	DESTROY_IF(signer);
	return NULL;
}

/** In place, as IKE and ESP do it; each packet has room for its ICV. */
static bool cipher_round(aead_t *aead, uint8_t *packets, size_t bytes, bool print)
{
	size_t stride = bytes + aead->get_icv_size(aead);
	uint8_t zeros[32] = {};
	chunk_t header = chunk_create(zeros, 8), iv = chunk_create(zeros, aead->get_iv_size(aead));
	int64_t clock = cpu_ns(), encrypt;
	bool ok = TRUE;

	for (int i = 0; ok && i < PACKETS_IN_A_ROUND; i++)
	{
		ok = aead->encrypt(aead, chunk_create(packets + i * stride, bytes), header, iv, NULL);
	}
	encrypt = lap_ns(&clock);
	for (int i = 0; ok && i < PACKETS_IN_A_ROUND; i++)
	{
		ok = aead->decrypt(aead, chunk_create(packets + i * stride, stride), header, iv, NULL);
	}
	if (ok && print)
	{
		printf("{\"encrypt\":%" PRId64 ",\"decrypt\":%" PRId64 "}\n",
			   encrypt / PACKETS_IN_A_ROUND, lap_ns(&clock) / PACKETS_IN_A_ROUND);
	}
	return ok;
}

bool time_cipher(encryption_algorithm_t cipher, u_int key_bits, integrity_algorithm_t integrity,
				 size_t packet_bytes)
{
	aead_t *aead = create_transform(cipher, key_bits, integrity);
	int64_t began = cpu_ns();
	uint8_t *packets;
	bool ok;

	if (!aead)
	{
		return FALSE;
	}
	packet_bytes = round_up(packet_bytes, aead->get_block_size(aead));
	packets = calloc(PACKETS_IN_A_ROUND, packet_bytes + aead->get_icv_size(aead));
	ok = aead->set_key(aead, chunk_create(packets, aead->get_key_size(aead)));
	for (int round = 0; ok && another_round(round, began); round++)
	{
		ok = cipher_round(aead, packets, packet_bytes, round);
	}
	aead->destroy(aead);
	free(packets);
	return ok;
}
