/* SPDX-License-Identifier: GPL-2.0-or-later */

#include "ascon_cipher.h"

/** Key bits, rate bits and the two round counts (specification, section 2.4.1). */
#define INITIAL_VALUE UINT64_C(0x80800c0800000000)
#define OUTER_ROUNDS 12
#define BLOCK_ROUNDS 8

typedef uint64_t state_t[5];

static inline uint64_t diffuse(uint64_t word, int first, int second)
{
	return word ^ (word >> first | word << (64 - first)) ^ (word >> second | word << (64 - second));
}

/** Section 2.6: round constant, the S-box across the five words, and diffusion within each. */
static void permute(state_t state, int rounds)
{
	uint64_t a = state[0], b = state[1], c = state[2], d = state[3], e = state[4];

	for (int round = OUTER_ROUNDS - rounds; round < OUTER_ROUNDS; round++)
	{
		uint64_t chi_a, chi_b, chi_c, chi_d, chi_e;

		c ^= (15 - round) << 4 | round;
		a ^= e;
		e ^= d;
		c ^= b;
		chi_a = a ^ (~b & c);
		chi_b = b ^ (~c & d);
		chi_c = c ^ (~d & e);
		chi_d = d ^ (~e & a);
		chi_e = e ^ (~a & b);
		a = diffuse(chi_a ^ chi_e, 19, 28);
		b = diffuse(chi_b ^ chi_a, 61, 39);
		c = diffuse(~chi_c, 1, 6);
		d = diffuse(chi_d ^ chi_c, 10, 17);
		e = diffuse(chi_e, 7, 41);
	}
	state[0] = a, state[1] = b, state[2] = c, state[3] = d, state[4] = e;
}

/** Mix plaintext into the rate, given either the plaintext or, to decrypt, the ciphertext. */
static void duplex(state_t state, bool decrypt, chunk_t input, uint8_t *output)
{
	size_t at = 0, rest = input.len % ASCON_BYTES;

	for (; at + ASCON_BYTES <= input.len; at += ASCON_BYTES)
	{
		for (int word = 0; word < 2; word++)
		{
			uint64_t in = untoh64(input.ptr + at + 8 * word), out = state[word] ^ in;

			state[word] = decrypt ? in : out;
			if (output)
			{
				htoun64(output + at + 8 * word, out);
			}
		}
		permute(state, BLOCK_ROUNDS);
	}
	for (size_t byte = 0; byte < rest; byte++)
	{
		int shift = 56 - 8 * (byte % 8);
		uint8_t in = input.ptr[at + byte], out = in ^ state[byte / 8] >> shift;

		state[byte / 8] ^= (uint64_t)(decrypt ? out : in) << shift;
		if (output)
		{
			output[at + byte] = out;
		}
	}
	state[rest / 8] ^= UINT64_C(0x80) << (56 - 8 * (rest % 8));
}

void ascon_crypt(bool decrypt, uint8_t key[ASCON_BYTES], uint8_t nonce[ASCON_BYTES],
				 chunk_t associated, chunk_t input, uint8_t *output, uint8_t tag[ASCON_BYTES])
{
	uint64_t key_high = untoh64(key), key_low = untoh64(key + 8);
	state_t state = { INITIAL_VALUE, key_high, key_low, untoh64(nonce), untoh64(nonce + 8) };

	permute(state, OUTER_ROUNDS);
	state[3] ^= key_high;
	state[4] ^= key_low;
	if (associated.len)
	{
		duplex(state, FALSE, associated, NULL);
		permute(state, BLOCK_ROUNDS);
	}
	state[4] ^= 1;
	duplex(state, decrypt, input, output);
	state[2] ^= key_high;
	state[3] ^= key_low;
	permute(state, OUTER_ROUNDS);
	htoun64(tag, state[3] ^ key_high);
	htoun64(tag + 8, state[4] ^ key_low);
	memwipe(state, sizeof(state));
}
