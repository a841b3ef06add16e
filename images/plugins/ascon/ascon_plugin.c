/* SPDX-License-Identifier: GPL-2.0-or-later */

/* Offers Ascon-128a, with the proposal keyword ascon128a. */

#include "../static_plugin.h"
#include "ascon_aead.h"

static bool add_keyword(plugin_t *this, plugin_feature_t *feature, bool reg, void *data)
{
	if (reg)
	{
		lib->proposal->register_token(lib->proposal, "ascon128a", ENCRYPTION_ALGORITHM,
									  ENCR_ASCON_128A, 0);
	}
	return TRUE;
}

STATIC_PLUGIN(ascon,
	PLUGIN_REGISTER(AEAD, ascon_aead_create),
		PLUGIN_PROVIDE(AEAD, ENCR_ASCON_128A, 16),
	PLUGIN_CALLBACK(add_keyword, NULL),
		PLUGIN_PROVIDE(CUSTOM, "ascon-keyword"))
