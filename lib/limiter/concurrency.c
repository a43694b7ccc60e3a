/* Implements a cap on the requests in flight, like nginx's limit_conn, HAProxy's conn_cur and Traefik's inFlightReq. */
#include "limiter/budget.h"

static bool prepare(struct rf_limiter *limiter, GError **error)
{
	return rf_budget_prepare(limiter, limiter->rule.max, 1, error);
}

static struct rf_verdict peek(const struct rf_limiter *limiter, const void *state, G_GNUC_UNUSED int64_t now_us,
			      int64_t cost)
{
	return rf_budget_verdict(limiter, *(const int64_t *)state, cost);
}

static void commit(G_GNUC_UNUSED const struct rf_limiter *limiter, void *state, G_GNUC_UNUSED int64_t now_us,
		   int64_t cost, G_GNUC_UNUSED bool admitted)
{
	*(int64_t *)state += cost;
}

static void finish(G_GNUC_UNUSED const struct rf_limiter *limiter, void *state, int64_t cost)
{
	*(int64_t *)state -= cost;
}

static int64_t retry_after(G_GNUC_UNUSED const struct rf_limiter *limiter, G_GNUC_UNUSED const void *state,
			   G_GNUC_UNUSED int64_t now_us, G_GNUC_UNUSED int64_t cost)
{
	return RF_SECOND_US;
}

static rf_int128 allowance(G_GNUC_UNUSED const struct rf_limiter *limiter, G_GNUC_UNUSED int64_t span_us)
{
	return RF_ABSENT;
}

const struct rf_algorithm rf_concurrency = {
	.name = "concurrency",
	.summary = "at most `max` requests in flight",
	.family = RF_FAMILY_CONCURRENCY,
	.takes = RF_TAKES_MAX,
	.state_bytes = sizeof(int64_t),
	.prepare = prepare,
	.peek = peek,
	.commit = commit,
	.allowance = allowance,
	.retry_after = retry_after,
	.finish = finish,
};

const struct rf_algorithm rf_nginx_conn = {
	.name = "nginx-conn",
	.summary = "nginx's limit_conn: at most `max` in flight, tested after limit_req has charged and held",
	.gateway = "nginx",
	.family = RF_FAMILY_CONCURRENCY,
	.takes = RF_TAKES_MAX,
	.after_holds = true,
	.state_bytes = sizeof(int64_t),
	.prepare = prepare,
	.peek = peek,
	.commit = commit,
	.allowance = allowance,
	.retry_after = retry_after,
	.finish = finish,
};
