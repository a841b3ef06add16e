/* SPDX-License-Identifier: GPL-2.0-or-later */

/* Spoils what charon sends, before encryption, as charon.plugins.tamper.mode says. */

#include "../../images/plugins/static_plugin.h"

#include <daemon.h>
#include <encoding/payloads/auth_payload.h>
#include <encoding/payloads/ke_payload.h>

static ke_payload_t *original;

static bool truncated_share(key_exchange_t *this, chunk_t *value)
{
	*value = chunk_clone(original->get_key_exchange_data(original));
	value->len--;
	return TRUE;
}

static key_exchange_method_t original_method(key_exchange_t *this)
{
	return original->get_key_exchange_method(original);
}

static void truncate_share(message_t *message)
{
	key_exchange_t source = { .get_public_key = truncated_share, .get_method = original_method };
	enumerator_t *payloads = message->create_payload_enumerator(message);
	payload_t *payload;

	while (payloads->enumerate(payloads, &payload))
	{
		if (payload == (payload_t*)original)
		{
			message->remove_payload_at(message, payloads);
		}
	}
	payloads->destroy(payloads);
	message->add_payload(message,
			(payload_t*)ke_payload_create_from_key_exchange(PLV2_KEY_EXCHANGE, &source));
	original->destroy(original);
}

static bool tamper(listener_t *this, ike_sa_t *ike_sa, message_t *message, bool incoming, bool plain)
{
	char *mode = lib->settings->get_str(lib->settings, "charon.plugins.tamper.mode", "");
	auth_payload_t *auth = (auth_payload_t*)message->get_payload(message, PLV2_AUTH);

	if (incoming || !plain)
	{
		return TRUE;
	}
	if (streq(mode, "signature") && auth)
	{
		chunk_t data = auth->get_data(auth);

		data.ptr[data.len - data.len / 4] ^= 1;
	}
	original = (ke_payload_t*)message->get_payload(message, PLV2_KEY_EXCHANGE);
	if (streq(mode, "share") && message->get_exchange_type(message) == IKE_INTERMEDIATE)
	{
		truncate_share(message);
	}
	return TRUE;
}

static listener_t listener = { .message = tamper };

static bool attach(plugin_t *this, plugin_feature_t *feature, bool reg, void *data)
{
	(reg ? charon->bus->add_listener : charon->bus->remove_listener)(charon->bus, &listener);
	return TRUE;
}

STATIC_PLUGIN(tamper, PLUGIN_CALLBACK(attach, NULL), PLUGIN_PROVIDE(CUSTOM, "tamper"))
