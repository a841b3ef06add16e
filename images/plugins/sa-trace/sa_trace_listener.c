/* SPDX-License-Identifier: GPL-2.0-or-later */

#include "sa_trace_listener.h"

#include <inttypes.h>
#include <stdio.h>
#include <time.h>

#include <collections/hashtable.h>
#include <threading/mutex.h>

/** Notify types below this one report errors (RFC 7296, section 3.10.1). */
#define FIRST_STATUS_NOTIFY 16384

typedef struct {
	uint64_t spi;
	ike_sa_id_t *id;
	int64_t started_ns;
	u_int retransmits;
	exchange_type_t exchange;
	/** The first fatal alert and the first error notify from the peer */
	char *alert;
	notify_type_t error;
	bool finished;
} trace_t;

typedef struct {
	sa_trace_listener_t public;
	/** trace_t by initiator SPI */
	hashtable_t *traces;
	/** The bus runs one hook at a time; this only keeps release() off a changing table. */
	mutex_t *mutex;
} private_listener_t;

static int64_t now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

static u_int hash_spi(const void *spi)
{
	return *(const uint64_t*)spi;
}

static bool equal_spis(const void *a, const void *b)
{
	return *(const uint64_t*)a == *(const uint64_t*)b;
}

static uint64_t initiator_spi(ike_sa_t *ike_sa)
{
	ike_sa_id_t *id = ike_sa->get_id(ike_sa);

	return be64toh(id->get_initiator_spi(id));
}

static trace_t *find_trace(private_listener_t *this, ike_sa_t *ike_sa)
{
	uint64_t spi = ike_sa ? initiator_spi(ike_sa) : 0;
	trace_t *trace;

	this->mutex->lock(this->mutex);
	trace = this->traces->get(this->traces, &spi);
	this->mutex->unlock(this->mutex);
	return trace;
}

static trace_t *start_trace(private_listener_t *this, ike_sa_t *ike_sa)
{
	ike_sa_id_t *id = ike_sa->get_id(ike_sa);
	trace_t *trace;

	INIT(trace,
		.spi = initiator_spi(ike_sa),
		.id = id->clone(id),
		.started_ns = now_ns(),
	);
	this->mutex->lock(this->mutex);
	this->traces->put(this->traces, &trace->spi, trace);
	this->mutex->unlock(this->mutex);
	printf("{\"event\":\"started\",\"spi\":\"%016" PRIx64 "\",\"ns\":%" PRId64 "}\n",
		   trace->spi, trace->started_ns);
	return trace;
}

static void destroy_trace(void *value, const void *key)
{
	trace_t *trace = value;

	trace->id->destroy(trace->id);
	free(trace);
}

/** Print what was negotiated: [transform type, ID, key size] and the peer's signature scheme. */
static void print_negotiated(ike_sa_t *ike_sa)
{
	proposal_t *proposal = ike_sa->get_proposal(ike_sa);
	enumerator_t *rounds = ike_sa->create_auth_cfg_enumerator(ike_sa, FALSE);
	signature_params_t *scheme = NULL;
	char *separator = "", name[BUF_LEN] = "";
	uint16_t algorithm, key_size;
	auth_cfg_t *auth;

	printf(",\"transforms\":[");
	for (int type = ENCRYPTION_ALGORITHM; type <= ADDITIONAL_KEY_EXCHANGE_7; type++)
	{
		if (proposal->get_algorithm(proposal, type, &algorithm, &key_size))
		{
			printf("%s[%d,%u,%u]", separator, type, algorithm, key_size);
			separator = ",";
		}
	}
	if (rounds->enumerate(rounds, &auth) &&
		(scheme = auth->get(auth, AUTH_RULE_IKE_SIGNATURE_SCHEME)))
	{
		snprintf(name, sizeof(name), "%N", signature_scheme_names, scheme->scheme);
	}
	rounds->destroy(rounds);
	printf("],\"peer_scheme\":\"%s\"", name);
}

static void finish_trace(trace_t *trace, ike_sa_t *ike_sa, bool established)
{
	int64_t elapsed_ns = now_ns() - trace->started_ns;
	char exchange[64], error[64] = "";

	trace->finished = TRUE;
	snprintf(exchange, sizeof(exchange), "%N", exchange_type_names, trace->exchange);
	if (trace->error)
	{
		snprintf(error, sizeof(error), "%N", notify_type_names, trace->error);
	}
	/* stdio locks each call, but this line takes several, and loggers run beside the hooks */
	flockfile(stdout);
	printf("{\"event\":\"finished\",\"spi\":\"%016" PRIx64 "\",\"established\":%s,"
		   "\"elapsed_ns\":%" PRId64 ",\"retransmits\":%u,\"exchange\":\"%s\","
		   "\"alert\":\"%s\",\"error\":\"%s\"",
		   trace->spi, established ? "true" : "false", elapsed_ns, trace->retransmits,
		   exchange, trace->alert ?: "", error);
	if (established)
	{
		print_negotiated(ike_sa);
	}
	printf("}\n");
	funlockfile(stdout);
}

static void destroy_sa(ike_sa_id_t *id)
{
	ike_sa_t *ike_sa = charon->ike_sa_manager->checkout(charon->ike_sa_manager, id);

	if (ike_sa)
	{
		charon->ike_sa_manager->checkin_and_destroy(charon->ike_sa_manager, ike_sa);
	}
}

METHOD(sa_trace_listener_t, release, void,
	private_listener_t *this, uint64_t spi)
{
	ike_sa_id_t *id = NULL;
	trace_t *trace;

	this->mutex->lock(this->mutex);
	trace = this->traces->get(this->traces, &spi);
	if (trace)
	{
		id = trace->id->clone(trace->id);
	}
	this->mutex->unlock(this->mutex);
	if (id)
	{
		destroy_sa(id);
		id->destroy(id);
	}
}

static void note_error(trace_t *trace, message_t *message)
{
	enumerator_t *payloads = message->create_payload_enumerator(message);
	payload_t *payload;

	while (!trace->error && payloads->enumerate(payloads, &payload))
	{
		if (payload->get_type(payload) == PLV2_NOTIFY)
		{
			notify_payload_t *notify = (notify_payload_t*)payload;

			if (notify->get_notify_type(notify) < FIRST_STATUS_NOTIFY)
			{
				trace->error = notify->get_notify_type(notify);
			}
		}
	}
	payloads->destroy(payloads);
}

METHOD(listener_t, message_hook, bool,
	private_listener_t *this, ike_sa_t *ike_sa, message_t *message, bool incoming, bool plain)
{
	trace_t *trace = find_trace(this, ike_sa);
	bool request = message->get_request(message);

	/* the clock starts with the encoded request, just before it is sent */
	if (!trace && ike_sa && request && !plain &&
		message->get_exchange_type(message) == IKE_SA_INIT)
	{
		trace = start_trace(this, ike_sa);
	}
	if (trace && request && message->get_exchange_type(message) != INFORMATIONAL)
	{
		trace->exchange = message->get_exchange_type(message);
	}
	if (trace && incoming && plain)
	{
		note_error(trace, message);
	}
	return TRUE;
}

static char *fatal_alert_name(alert_t alert)
{
	switch (alert)
	{
		case ALERT_RETRANSMIT_SEND_TIMEOUT:
			return "retransmit-send-timeout";
		case ALERT_HALF_OPEN_TIMEOUT:
			return "half-open-timeout";
		case ALERT_PEER_AUTH_FAILED:
			return "peer-auth-failed";
		case ALERT_LOCAL_AUTH_FAILED:
			return "local-auth-failed";
		case ALERT_PROPOSAL_MISMATCH_IKE:
			return "proposal-mismatch-ike";
		default:
			return NULL;
	}
}

METHOD(listener_t, alert_hook, bool,
	private_listener_t *this, ike_sa_t *ike_sa, alert_t alert, va_list args)
{
	trace_t *trace = find_trace(this, ike_sa);

	if (trace)
	{
		trace->retransmits += alert == ALERT_RETRANSMIT_SEND;
		trace->alert = trace->alert ?: fatal_alert_name(alert);
	}
	return TRUE;
}

METHOD(listener_t, state_hook, bool,
	private_listener_t *this, ike_sa_t *ike_sa, ike_sa_state_t state)
{
	trace_t *trace = find_trace(this, ike_sa);

	if (!trace || (state != IKE_ESTABLISHED && state != IKE_DESTROYING))
	{
		return TRUE;
	}
	if (!trace->finished)
	{
		finish_trace(trace, ike_sa, state == IKE_ESTABLISHED);
	}
	if (state == IKE_DESTROYING)
	{
		this->mutex->lock(this->mutex);
		this->traces->remove(this->traces, &trace->spi);
		this->mutex->unlock(this->mutex);
		destroy_trace(trace, NULL);
	}
	return TRUE;
}

/** A message over max_packet raises no alert, and would look like a timeout. */
static void log_hook(logger_t *logger, debug_t group, level_t level, int thread,
					 ike_sa_t *ike_sa, const char *format, va_list args)
{
	if (ike_sa && streq(format, "fragmented IKE message is too large"))
	{
		printf("{\"event\":\"oversized\",\"spi\":\"%016" PRIx64 "\"}\n", initiator_spi(ike_sa));
	}
}

static level_t log_level(logger_t *logger, debug_t group)
{
	return group == DBG_ENC ? LEVEL_CTRL : LEVEL_SILENT;
}

METHOD(sa_trace_listener_t, destroy, void,
	private_listener_t *this)
{
	this->traces->destroy_function(this->traces, destroy_trace);
	this->mutex->destroy(this->mutex);
	free(this);
}

sa_trace_listener_t *sa_trace_listener_create(void)
{
	private_listener_t *this;

	INIT(this,
		.public = {
			.listener = {
				.message = _message_hook,
				.alert = _alert_hook,
				.ike_state_change = _state_hook,
			},
			.logger = {
				.vlog = log_hook,
				.get_level = log_level,
			},
			.release = _release,
			.destroy = _destroy,
		},
		.traces = hashtable_create(hash_spi, equal_spis, 1024),
		.mutex = mutex_create(MUTEX_TYPE_DEFAULT),
	);
	return &this->public;
}
