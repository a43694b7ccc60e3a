/* Decides whether and when a client retries, from the status and the Retry-After of the refusal that it got. */
#include "base/random.h"
#include "replay/engine/engine.h"

static int64_t scale(int64_t wait_us, struct rf_share share)
{
	return share.parts == 0 ? 0 : (int64_t)((rf_int128)wait_us * share.parts / share.whole);
}

static int64_t backoff_us(const struct rf_client *client, const struct rf_live_request *live)
{
	int64_t wait_us = client->retries_first_at_once && live->attempt == 1 ? 0 : client->base_us;
	for (int attempt = 1; attempt < live->attempt && wait_us < client->cap_us; attempt++)
		wait_us *= 2;
	wait_us = MIN(wait_us, client->cap_us);
	int64_t below_us = scale(wait_us, client->jitter.below), above_us = scale(wait_us, client->jitter.above);
	return wait_us - below_us + rf_below(rf_draw(live, RF_DRAW_JITTER), below_us + above_us + 1);
}

/* A request whose method the log lacks counts as a GET. */
static bool is_idempotent(const rf_run *run, const struct rf_classified_request *request)
{
	static const char *const methods[] = { "GET", "PUT", "DELETE", "HEAD", "OPTIONS", "TRACE" };
	if (!request->block->method || !request->block->method[request->row])
		return true;
	const char *method =
		rf_names_text(rf_trace_names(run->trace, RF_FIELD_METHOD), request->block->method[request->row]);
	for (size_t i = 0; i < G_N_ELEMENTS(methods); i++)
		if (g_ascii_strcasecmp(method, methods[i]) == 0)
			return true;
	return false;
}

/* The wait that the client reads from a refusal's headers, or RF_NEVER if it finds none. */
static int64_t told_wait_us(rf_engine *engine, const struct rf_client *client, const struct rf_live_request *live,
			    int64_t now_us)
{
	int64_t header_us = client->obeys_us ? rf_retry_after_header_us(engine, live, now_us) : RF_NEVER;
	if (header_us == RF_NEVER || !client->reads_ms || live->failed_closed || !live->reported ||
	    !live->reported->key_spec->limit->retry_after_ms)
		return header_us;
	int64_t exact_us = rf_retry_after_seen_us(live);
	if (exact_us == RF_RETRY_AFTER_EXACT)
		exact_us = rf_wait_to_pass(engine, live, now_us).wait_us;
	return MAX(1, rf_ceil_div(exact_us, RF_MS_US)) * RF_MS_US;
}

/* The wait of a client that retries this status, or RF_NEVER if the header is too long for it. */
static int64_t wait_us(const struct rf_client *client, const struct rf_live_request *live, int64_t header_us)
{
	if (header_us == RF_NEVER)
		return backoff_us(client, live);
	if (header_us > client->obeys_us && client->too_long != RF_TOO_LONG_SHORTEN)
		return client->too_long == RF_TOO_LONG_BACK_OFF ? backoff_us(client, live) : RF_NEVER;
	header_us = MIN(header_us, client->obeys_us);
	int64_t extra_us = client->jitters_header ? scale(header_us, client->jitter.below) : 0;
	return header_us + rf_below(rf_draw(live, RF_DRAW_JITTER), extra_us + 1);
}

/* The count for a refusal that the client does not retry, though it has attempts left. */
static int64_t *unretried_reason(rf_engine *engine, const struct rf_client *client, const struct rf_live_request *live)
{
	struct rf_client_counts *counts = &engine->counters.sums->clients;
	int status = rf_status_seen(live);
	/* A limit that sends the real wait sends none for a cost that can never pass. No header would help that. */
	if (status == RF_NO_RESPONSE || client->retries_with_header[status])
		return rf_retry_after_seen_us(live) == RF_RETRY_AFTER_NONE ? &counts->no_retry_after
									   : &counts->out_of_attempts;
	if (live->counted)
		engine->counters.maxima->unretried_status = MAX(engine->counters.maxima->unretried_status, status);
	return &counts->status_not_retried;
}

struct rf_retry rf_plan_retry(rf_engine *engine, const struct rf_client *client, const struct rf_live_request *live,
			      int64_t now_us)
{
	struct rf_client_counts *counts = &engine->counters.sums->clients;
	if (live->attempt >= client->attempts) {
		counts->retried_without_real_wait += live->counted && live->attempt > 1 && client->obeys_us &&
						     rf_retry_after_seen_us(live) != RF_RETRY_AFTER_EXACT;
		return (struct rf_retry){ RF_NEVER, &counts->out_of_attempts };
	}
	if (client->idempotent_only && !is_idempotent(engine->run, &live->request))
		return (struct rf_retry){ RF_NEVER, &counts->out_of_attempts };
	int status = rf_status_seen(live);
	int64_t header_us = told_wait_us(engine, client, live, now_us);
	if (!client->retries[status] && (header_us == RF_NEVER || !client->retries_with_header[status]))
		return (struct rf_retry){ RF_NEVER, unretried_reason(engine, client, live) };
	return (struct rf_retry){ wait_us(client, live, header_us), &counts->out_of_attempts };
}
