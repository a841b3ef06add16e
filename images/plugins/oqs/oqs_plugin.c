/* SPDX-License-Identifier: GPL-2.0-or-later */

/* Offers the catalogue's liboqs algorithms to charon, pki and swanctl. */

#include "oqs_algorithms.h"
#include "oqs_kem.h"
#include "oqs_private_key.h"
#include "oqs_public_key.h"
#include "oqs_random.h"

#include <collections/array.h>
#include <plugins/plugin.h>

typedef struct {
	enum_name_t *extended;
	enum_name_t *entry;
} added_name_t;

typedef struct {
	plugin_t public;
	plugin_feature_t *features;
	int feature_count;
	/** added_name_t */
	array_t *names;
} private_plugin_t;

#define ADD_FEATURES(this, ...) do { \
	plugin_feature_t added[] = { __VA_ARGS__ }; \
	(this)->features = realloc((this)->features, \
		((this)->feature_count + countof(added)) * sizeof(plugin_feature_t)); \
	plugin_features_add((this)->features, added, countof(added), &(this)->feature_count); \
} while (0)

static void add_name(private_plugin_t *this, enum_name_t *extended, int value, char *name)
{
	added_name_t added = { extended, calloc(1, sizeof(enum_name_t) + sizeof(char*)) };

	added.entry->first = added.entry->last = value;
	added.entry->names[0] = name;
	enum_add_enum_names(extended, added.entry);
	array_insert(this->names, ARRAY_TAIL, &added);
}

static void add_kems(private_plugin_t *this)
{
	ADD_FEATURES(this, PLUGIN_REGISTER(KE, oqs_kem_create));
	for (oqs_kem_algorithm_t *row = oqs_kem_algorithms; row->name; row++)
	{
		ADD_FEATURES(this, PLUGIN_PROVIDE(KE, row->method), PLUGIN_DEPENDS(RNG, RNG_STRONG));
		if (!lib->proposal->get_token(lib->proposal, row->name))
		{
			lib->proposal->register_token(lib->proposal, row->name, KEY_EXCHANGE_METHOD,
										  row->method, 0);
			add_name(this, key_exchange_method_names, row->method, row->name);
			add_name(this, key_exchange_method_names_short, row->method, row->name);
		}
	}
}

static void add_signatures(private_plugin_t *this)
{
	ADD_FEATURES(this,
		PLUGIN_REGISTER(PUBKEY, oqs_public_key_load, TRUE),
			PLUGIN_PROVIDE(PUBKEY, KEY_ANY),
				PLUGIN_DEPENDS(HASHER, HASH_SHA1),
		PLUGIN_REGISTER(PRIVKEY, oqs_private_key_load, TRUE),
			PLUGIN_PROVIDE(PRIVKEY, KEY_ANY),
				PLUGIN_DEPENDS(HASHER, HASH_SHA1),
				PLUGIN_DEPENDS(RNG, RNG_STRONG));
	for (oqs_sig_algorithm_t *row = oqs_sig_algorithms; row->name; row++)
	{
		ADD_FEATURES(this,
			PLUGIN_REGISTER(PRIVKEY, oqs_private_key_load_typed, FALSE),
				PLUGIN_PROVIDE(PRIVKEY, row->pure.type),
			PLUGIN_REGISTER(PRIVKEY_GEN, oqs_private_key_gen, FALSE),
				PLUGIN_PROVIDE(PRIVKEY_GEN, row->pure.type),
					PLUGIN_DEPENDS(RNG, RNG_STRONG));
		pure_signature_register(&row->pure, TRUE);
		add_name(this, key_type_names, row->pure.type, row->name);
		add_name(this, signature_scheme_names, row->pure.scheme, row->name);
	}
}

METHOD(plugin_t, get_name, char*,
	private_plugin_t *this)
{
	return "oqs";
}

METHOD(plugin_t, get_features, int,
	private_plugin_t *this, plugin_feature_t *features[])
{
	*features = this->features;
	return this->feature_count;
}

METHOD(plugin_t, destroy, void,
	private_plugin_t *this)
{
	added_name_t added;

	for (oqs_sig_algorithm_t *row = oqs_sig_algorithms; row->name; row++)
	{
		pure_signature_register(&row->pure, FALSE);
	}
	while (array_remove(this->names, ARRAY_TAIL, &added))
	{
		enum_remove_enum_names(added.extended, added.entry);
		free(added.entry);
	}
	array_destroy(this->names);
	free(this->features);
	free(this);
	OQS_destroy();
}

PLUGIN_DEFINE(oqs)
{
	private_plugin_t *this;

	INIT(this,
		.public = {
			.get_name = _get_name,
			.get_features = _get_features,
			.destroy = _destroy,
		},
		.names = array_create(sizeof(added_name_t), 0),
	);
	OQS_init();
	oqs_random_install();
	add_kems(this);
	add_signatures(this);
	return &this->public;
}
