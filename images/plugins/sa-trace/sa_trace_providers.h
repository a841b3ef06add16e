/* SPDX-License-Identifier: GPL-2.0-or-later */

/* Says whose code the daemon really runs, for a run's record. */

#ifndef SA_TRACE_PROVIDERS_H_
#define SA_TRACE_PROVIDERS_H_

/** Print OpenSSL's version, and [key type, file of its code] for each loaded key. */
void sa_trace_print_providers(void);

#endif
