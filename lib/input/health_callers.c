/* Whether the log's callers are the ones that a limit should tell apart. */
#include "input/details.h"
#include "input/health.h"
#include "input/health_shared_identity.h"

#define EXAMINED_CALLERS 100 /* the busiest */
#define FEW_PROXIES 5
#define PROXY_FLEET 16 /* this many are few too, if the log has hardly any other private address */
#define SHARED_LEAST_REQUESTS 20
#define MANY_USERS 5
#define MANY_AGENTS 10
#define MANY_ADDRESSES 20

/* The busiest callers, busiest first. */
struct suspects {
	size_t count;
	const char *names[EXAMINED_CALLERS];
	int64_t requests[EXAMINED_CALLERS];
	struct rf_shared_identity shared_identities[EXAMINED_CALLERS];
};

static void find_suspects(const rf_input *input, struct suspects *suspects)
{
	const struct rf_trace_summary *summary = rf_trace_summary(input->trace);
	const uint32_t *busiest = rf_trace_busiest_first(input->trace);
	suspects->count = MIN(summary->caller_count, EXAMINED_CALLERS);
	for (size_t rank = 0; rank < suspects->count; rank++) {
		suspects->names[rank] = rf_trace_caller(input->trace, busiest[rank]);
		suspects->requests[rank] = summary->caller_requests[busiest[rank]];
	}
	rf_shared_identities_find(input->details->shared_identities, suspects->names, suspects->count,
				  suspects->shared_identities);
}

static void judge_identity(rf_input *input)
{
	int64_t requests = 0, by_address = 0, by_nothing = 0;
	for (guint index = 0; index < input->details->sources->len; index++) {
		const struct rf_source *source = input->details->sources->pdata[index];
		requests += rf_unique_requests(source);
		by_address += rf_unique_requests_by(source, RF_CALLER_ADDRESS);
		by_nothing += rf_unique_requests_by(source, RF_CALLER_NOBODY);
	}
	if (input->callers_are_addresses)
		rf_input_warn(input, "keyed-by-address",
			      "Callers are told apart by address in %s of %s (%s). One address can be many users, and "
			      "one user many addresses. To fit limits per key, log the key and name it with --field "
			      "caller=NAME.",
			      rf_count_words(by_address).text, rf_counted(requests, "request").text,
			      rf_share_words(by_address, requests).text);
	if (by_nothing > requests / 2)
		rf_input_warn(
			input, "no-caller",
			"No identity or address is logged in %s of %s (%s), so they count as one caller, `all`. If "
			"a field names the caller, give it with --field caller=NAME.",
			rf_count_words(by_nothing).text, rf_counted(requests, "request").text,
			rf_share_words(by_nothing, requests).text);
}

static void judge_proxies(rf_input *input, const struct suspects *suspects)
{
	size_t ranks[EXAMINED_CALLERS] = { 0 }, count = 0;
	for (size_t rank = 0; rank < suspects->count; rank++)
		if (suspects->shared_identities[rank].is_private)
			ranks[count++] = rank;
	if (count > PROXY_FLEET)
		count = FEW_PROXIES;
	int64_t carried = 0, requests = rf_trace_summary(input->trace)->requests;
	for (size_t index = 0; index < count; index++)
		carried += suspects->requests[ranks[index]];
	if (carried <= requests / 2)
		return;

	g_autoptr(GString) list = g_string_new(NULL);
	for (size_t index = 0; rf_list_next(list, index, count); index++)
		g_string_append_printf(list, RF_CALLER_FORMAT, suspects->names[ranks[index]]);
	rf_input_warn(
		input, "proxy-address",
		"%s of %s (%s) come from %s: %s. If that is a proxy or a load balancer, the real callers are "
		"hidden behind it: log X-Forwarded-For and pass --trusted-proxy CIDR, or use --field caller=NAME.",
		rf_count_words(carried).text, rf_counted(requests, "request").text,
		rf_share_words(carried, requests).text, count == 1 ? "one private address" : "a few private addresses",
		list->str);
}

/* Only the bound is given: a sample can show that there are many, but not how many. */
static const char *describe_crowd(const struct rf_shared_identity *crowd)
{
	if (crowd->users >= MANY_USERS)
		return G_STRINGIFY(MANY_USERS) " or more users";
	if (crowd->agents >= MANY_AGENTS)
		return G_STRINGIFY(MANY_AGENTS) " or more user agents";
	return crowd->addresses >= MANY_ADDRESSES ? G_STRINGIFY(MANY_ADDRESSES) " or more addresses" : NULL;
}

static void judge_sharing(rf_input *input, const struct suspects *suspects)
{
	size_t ranks[EXAMINED_CALLERS] = { 0 }, count = 0;
	for (size_t rank = 0; rank < suspects->count; rank++)
		if (suspects->requests[rank] >= SHARED_LEAST_REQUESTS &&
		    describe_crowd(&suspects->shared_identities[rank]))
			ranks[count++] = rank;
	if (count == 0)
		return;

	g_autoptr(GString) list = g_string_new(NULL);
	for (size_t index = 0; rf_list_next(list, index, count); index++)
		g_string_append_printf(list, RF_CALLER_FORMAT " (%s in a day)", suspects->names[ranks[index]],
				       describe_crowd(&suspects->shared_identities[ranks[index]]));
	rf_input_warn(
		input, "shared-identity",
		"Many clients seem to share one identity: %s. They would share one limit too. Tell them apart with "
		"--field caller=NAME, or give such a caller a tier of its own.",
		list->str);
}

void rf_judge_callers(rf_input *input)
{
	struct suspects suspects;
	find_suspects(input, &suspects);
	judge_identity(input);
	judge_proxies(input, &suspects);
	judge_sharing(input, &suspects);
}
