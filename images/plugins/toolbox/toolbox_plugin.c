/* SPDX-License-Identifier: GPL-2.0-or-later */

/*
 * Makes charon do one task with its own cryptography and stop. The task is the setting
 * charon.plugins.toolbox.task; the output is JSON lines, and {"ok": ...} is the last.
 *
 *   kem METHOD
 *   sig KEY_TYPE BITS PSS MESSAGE_BYTES
 *   cipher ALGORITHM KEY_BITS INTEGRITY PACKET_BYTES
 *   sign        signs the file "data" with "key" by the AlgorithmIdentifier in "scheme"
 */

#include "../static_plugin.h"
#include "toolbox_timing.h"

#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include <processing/jobs/callback_job.h>

/** pki can only sign certificates that it has put together itself. */
static bool sign_file(void)
{
	private_key_t *key = lib->creds->create(lib->creds, CRED_PRIVATE_KEY, KEY_ANY,
											BUILD_FROM_FILE, "key", BUILD_END);
	chunk_t *data = chunk_map("data", FALSE), *identifier = chunk_map("scheme", FALSE);
	chunk_t signature = chunk_empty, hex;
	signature_params_t scheme = {};
	bool ok = key && data && identifier && signature_params_parse(*identifier, 0, &scheme) &&
			  key->sign(key, scheme.scheme, scheme.params, *data, &signature);

	if (ok)
	{
		hex = chunk_to_hex(signature, NULL, FALSE);
		printf("{\"signature\":\"%s\"}\n", hex.ptr);
		free(hex.ptr);
	}
	free(signature.ptr);
	signature_params_clear(&scheme);
	DESTROY_IF(key);
	if (data)
	{
		chunk_unmap(data);
	}
	if (identifier)
	{
		chunk_unmap(identifier);
	}
	return ok;
}

static bool perform(char *task)
{
	u_int id, bits, option, bytes;
	key_type_t type;
	char name[64];

	if (sscanf(task, "kem %u", &id) == 1)
	{
		return time_key_exchange(id);
	}
	if (sscanf(task, "cipher %u %u %u %u", &id, &bits, &option, &bytes) == 4)
	{
		return time_cipher(id, bits, option, bytes);
	}
	if (streq(task, "sign"))
	{
		return sign_file();
	}
	return sscanf(task, "sig %63s %u %u %u", name, &bits, &option, &bytes) == 4 && bytes &&
		   enum_from_name(key_type_names, name, &type) && time_signature(type, bits, option, bytes);
}

static job_requeue_t perform_and_stop(void *data)
{
	char *task = lib->settings->get_str(lib->settings, "charon.plugins.toolbox.task", "");

	printf("{\"ok\":%s}\n", perform(task) ? "true" : "false");
	fflush(stdout);
	kill(getpid(), SIGTERM);
	return JOB_REQUEUE_NONE;
}

static bool queue_task(plugin_t *this, plugin_feature_t *feature, bool reg, void *data)
{
	if (reg)
	{
		lib->processor->queue_job(lib->processor,
								  (job_t*)callback_job_create(perform_and_stop, NULL, NULL, NULL));
	}
	return TRUE;
}

STATIC_PLUGIN(toolbox,
	PLUGIN_CALLBACK(queue_task, NULL),
		PLUGIN_PROVIDE(CUSTOM, "toolbox"))
