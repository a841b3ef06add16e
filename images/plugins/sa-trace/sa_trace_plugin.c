/* SPDX-License-Identifier: GPL-2.0-or-later */

/*
 * Ties charon to the node agent that started it. Events go out on stdout, and
 * each line of stdin is the SPI of an SA to release, or the word "providers".
 * The daemon stops at the end of stdin, so it never outlives the agent.
 */

#include "sa_trace_listener.h"
#include "sa_trace_providers.h"

#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include <processing/jobs/callback_job.h>
#include <threading/thread.h>

typedef struct {
	plugin_t public;
	sa_trace_listener_t *listener;
} private_plugin_t;

static job_requeue_t serve_agent(private_plugin_t *this)
{
	char line[32];
	bool more, cancelable;

	printf("{\"event\":\"ready\",\"receive_buffer\":%d}\n",
		   lib->settings->get_int(lib->settings,
				"%s.plugins.socket-default.receive_buffer_granted", 0, lib->ns));
	do
	{
		cancelable = thread_cancelability(TRUE);
		more = fgets(line, sizeof(line), stdin) != NULL;
		thread_cancelability(cancelable);
		if (more && streq(line, "providers\n"))
		{
			sa_trace_print_providers();
		}
		else if (more)
		{
			this->listener->release(this->listener, strtoull(line, NULL, 16));
		}
	}
	while (more);
	kill(getpid(), SIGTERM);
	return JOB_REQUEUE_NONE;
}

static bool attach(private_plugin_t *this, plugin_feature_t *feature, bool reg, void *data)
{
	if (!reg)
	{
		charon->bus->remove_listener(charon->bus, &this->listener->listener);
		charon->bus->remove_logger(charon->bus, &this->listener->logger);
		return TRUE;
	}
	setlinebuf(stdout);
	charon->bus->add_listener(charon->bus, &this->listener->listener);
	charon->bus->add_logger(charon->bus, &this->listener->logger);
	/* jobs only run once the daemon has started, which makes "ready" true */
	lib->processor->queue_job(lib->processor,
		(job_t*)callback_job_create_with_prio((callback_job_cb_t)serve_agent, this, NULL,
											  callback_job_cancel_thread, JOB_PRIO_CRITICAL));
	return TRUE;
}

METHOD(plugin_t, get_name, char*,
	private_plugin_t *this)
{
	return "sa-trace";
}

METHOD(plugin_t, get_features, int,
	private_plugin_t *this, plugin_feature_t *features[])
{
	static plugin_feature_t provided[] = {
		PLUGIN_CALLBACK((plugin_feature_callback_t)attach, NULL),
			PLUGIN_PROVIDE(CUSTOM, "sa-trace"),
	};

	*features = provided;
	return countof(provided);
}

METHOD(plugin_t, destroy, void,
	private_plugin_t *this)
{
	this->listener->destroy(this->listener);
	free(this);
}

PLUGIN_DEFINE(sa_trace)
{
	private_plugin_t *this;

	INIT(this,
		.public = {
			.get_name = _get_name,
			.get_features = _get_features,
			.destroy = _destroy,
		},
		.listener = sa_trace_listener_create(),
	);
	return &this->public;
}
