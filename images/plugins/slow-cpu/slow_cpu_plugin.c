/* SPDX-License-Identifier: GPL-2.0-or-later */

/*
 * Makes the daemon act as if it ran on one slower core. Before anything can be
 * seen from outside, it waits until that core would have done the work so far.
 * A quota would not do: it lets a short burst, such as one signature, run at
 * full speed.
 */

#include "../static_plugin.h"

#include <errno.h>
#include <time.h>

#include <daemon.h>
#include <threading/mutex.h>

#define NS_PER_S INT64_C(1000000000)

static struct {
	double slowdown;
	mutex_t *mutex;
	int64_t charged_cpu_ns;
	/** When the slow core finishes what has been charged */
	int64_t free_at_ns;
	status_t (*send)(socket_manager_t *this, packet_t *packet);
	status_t (*receive)(socket_manager_t *this, packet_t **packet);
} core;

static int64_t read_clock(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * NS_PER_S + now.tv_nsec;
}

/**
 * Work that led to an output has only just ended. Work that is found on an
 * arrival followed the last charge, and may long be paid for by idling.
 */
static void wait_for_core(bool output)
{
	int64_t now = read_clock(CLOCK_MONOTONIC), work;
	struct timespec until;

	core.mutex->lock(core.mutex);
	work = read_clock(CLOCK_PROCESS_CPUTIME_ID) - core.charged_cpu_ns;
	core.charged_cpu_ns += work;
	if (output)
	{
		core.free_at_ns = max(core.free_at_ns, now - work);
	}
	core.free_at_ns += work * core.slowdown;
	core.free_at_ns = max(core.free_at_ns, now);
	until = (struct timespec){ core.free_at_ns / NS_PER_S, core.free_at_ns % NS_PER_S };
	core.mutex->unlock(core.mutex);
	while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL) == EINTR)
	{
		continue;
	}
}

static status_t slow_send(socket_manager_t *this, packet_t *packet)
{
	wait_for_core(TRUE);
	return core.send(this, packet);
}

static status_t slow_receive(socket_manager_t *this, packet_t **packet)
{
	status_t status = core.receive(this, packet);

	wait_for_core(FALSE);
	return status;
}

/* These hooks run before those with which sa-trace and vici report a time. */
static bool message_hook(listener_t *this, ike_sa_t *ike_sa, message_t *message, bool incoming,
						 bool plain)
{
	if (!incoming && !plain)
	{
		wait_for_core(TRUE);
	}
	return TRUE;
}

static bool state_hook(listener_t *this, ike_sa_t *ike_sa, ike_sa_state_t state)
{
	if (state == IKE_ESTABLISHED)
	{
		wait_for_core(TRUE);
	}
	return TRUE;
}

static bool child_rekey_hook(listener_t *this, ike_sa_t *ike_sa, child_sa_t *old, child_sa_t *new)
{
	wait_for_core(TRUE);
	return TRUE;
}

static bool ike_rekey_hook(listener_t *this, ike_sa_t *old, ike_sa_t *new)
{
	wait_for_core(TRUE);
	return TRUE;
}

static bool attach(plugin_t *this, plugin_feature_t *feature, bool reg, void *data)
{
	static listener_t listener = {
		.message = message_hook,
		.ike_state_change = state_hook,
		.child_rekey = child_rekey_hook,
		.ike_rekey = ike_rekey_hook,
	};

	if (!reg)
	{
		charon->bus->remove_listener(charon->bus, &listener);
		charon->socket->send = core.send;
		charon->socket->receive = core.receive;
		core.mutex->destroy(core.mutex);
		return TRUE;
	}
	core.slowdown = lib->settings->get_double(lib->settings, "%s.plugins.slow-cpu.slowdown", 1,
											  lib->ns);
	core.mutex = mutex_create(MUTEX_TYPE_DEFAULT);
	core.charged_cpu_ns = read_clock(CLOCK_PROCESS_CPUTIME_ID);
	core.send = charon->socket->send;
	core.receive = charon->socket->receive;
	charon->socket->send = slow_send;
	charon->socket->receive = slow_receive;
	charon->bus->add_listener(charon->bus, &listener);
	return TRUE;
}

STATIC_PLUGIN(slow_cpu,
	PLUGIN_CALLBACK(attach, NULL),
		PLUGIN_PROVIDE(CUSTOM, "slow-cpu"))
