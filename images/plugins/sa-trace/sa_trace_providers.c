/* SPDX-License-Identifier: GPL-2.0-or-later */

#define _GNU_SOURCE

#include "sa_trace_providers.h"

#include <dlfcn.h>
#include <stdio.h>

#include <library.h>
#include <openssl/crypto.h>

/** strongSwan does not note which plugin built a key, but the key's methods lie in that plugin. */
static void describe_key(FILE *list, key_type_t type, void *method)
{
	Dl_info found;
	char *file;

	if (dladdr(method, &found))
	{
		file = path_basename(found.dli_fname);
		fprintf(list, "%s[\"%N\",\"%s\"]", ftell(list) ? "," : "", key_type_names, type, file);
		free(file);
	}
}

static void describe_key_pair(FILE *list, public_key_t *public)
{
	key_type_t type = public->get_type(public);
	identification_t *id;
	private_key_t *private;
	chunk_t fingerprint;

	describe_key(list, type, public->verify);
	if (public->get_fingerprint(public, KEYID_PUBKEY_SHA1, &fingerprint))
	{
		id = identification_create_from_encoding(ID_KEY_ID, fingerprint);
		private = lib->credmgr->get_private(lib->credmgr, type, id, NULL);
		if (private)
		{
			describe_key(list, type, private->sign);
			private->destroy(private);
		}
		id->destroy(id);
	}
}

void sa_trace_print_providers(void)
{
	enumerator_t *certificates;
	certificate_t *certificate;
	public_key_t *public;
	char *keys;
	size_t length;
	FILE *list = open_memstream(&keys, &length);

	certificates = lib->credmgr->create_cert_enumerator(lib->credmgr, CERT_ANY, KEY_ANY, NULL,
														FALSE);
	while (certificates->enumerate(certificates, &certificate))
	{
		public = certificate->get_public_key(certificate);
		if (public)
		{
			describe_key_pair(list, public);
			public->destroy(public);
		}
	}
	certificates->destroy(certificates);
	fclose(list);
	printf("{\"event\":\"providers\",\"openssl\":\"%s\",\"keys\":[%s]}\n",
		   OpenSSL_version(OPENSSL_VERSION), keys);
	free(keys);
}
