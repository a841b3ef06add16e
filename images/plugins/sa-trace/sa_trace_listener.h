/* SPDX-License-Identifier: GPL-2.0-or-later */

/*
 * Writes one JSON line to stdout when an IKE SA starts and one when it is
 * established or given up. vici's events have no timestamps and miss timeouts.
 */

#ifndef SA_TRACE_LISTENER_H_
#define SA_TRACE_LISTENER_H_

#include <daemon.h>

typedef struct sa_trace_listener_t sa_trace_listener_t;

struct sa_trace_listener_t {
	listener_t listener;
	logger_t logger;

	/** Destroy the SA with this initiator SPI (host order), without a DELETE. */
	void (*release)(sa_trace_listener_t *this, uint64_t spi);

	void (*destroy)(sa_trace_listener_t *this);
};

sa_trace_listener_t *sa_trace_listener_create(void);

#endif
