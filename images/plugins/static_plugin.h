/* SPDX-License-Identifier: GPL-2.0-or-later */

/* Defines a plugin that has a fixed list of features and no state of its own. */

#ifndef STATIC_PLUGIN_H_
#define STATIC_PLUGIN_H_

#include <library.h>
#include <plugins/plugin.h>

#define STATIC_PLUGIN(name, ...) \
	static char *plugin_name(plugin_t *this) \
	{ \
		return #name; \
	} \
	static int plugin_features(plugin_t *this, plugin_feature_t *features[]) \
	{ \
		static plugin_feature_t provided[] = { __VA_ARGS__ }; \
		*features = provided; \
		return countof(provided); \
	} \
	PLUGIN_DEFINE(name) \
	{ \
		static plugin_t plugin = { \
			.get_name = plugin_name, \
			.get_features = plugin_features, \
			.destroy = (void*)nop, \
		}; \
		return &plugin; \
	}

#endif
