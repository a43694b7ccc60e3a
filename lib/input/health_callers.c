/*
 * Checks that the log's callers are the clients that a limit should tell apart, and not addresses, proxies or keys that
 * many clients share.
 */
#include "input/details.h"
#include "input/internal.h"

#define FEW_PROXIES 5
#define PROXY_FLEET 16 /* up to this many private addresses may all be proxies; of more, FEW_PROXIES count */
#define SHARED_LEAST_REQUESTS 20
#define MANY_USERS 5
#define MANY_AGENTS 10
#define MANY_ADDRESSES 20

/* The busiest callers, busiest first. */
struct busiest_callers {
	size_t count;
	const char *names[RF_EXAMINED_CALLERS];
	int64_t requests[RF_EXAMINED_CALLERS];
	struct rf_shared_identity shared_identities[RF_EXAMINED_CALLERS];
};

static void find_busiest_callers(const rf_input *input, struct busiest_callers *busiest)
{
	const struct rf_trace_summary *summary = rf_trace_summary(input->trace);
	const uint32_t *order = rf_trace_busiest_first(input->trace);
	busiest->count = MIN(summary->caller_count, RF_EXAMINED_CALLERS);
	for (size_t rank = 0; rank < busiest->count; rank++) {
		busiest->names[rank] = rf_trace_caller(input->trace, order[rank]);
		busiest->requests[rank] = summary->caller_requests[order[rank]];
	}
	rf_shared_identities_find(input->details->shared_identities, busiest->names, busiest->count,
				  busiest->shared_identities);
}

static void check_identity(rf_input *input)
{
	struct rf_caller_kinds kinds = input->details->caller_kinds;
	if (input->callers_are_addresses)
		rf_warn(input->warnings, (struct rf_warning){ RF_WARN_KEYED_BY_ADDRESS, .count = kinds.by_address,
							      .whole = kinds.requests });
	if (kinds.by_nothing > kinds.requests / 2)
		rf_warn(input->warnings,
			(struct rf_warning){ RF_WARN_NO_CALLER, .count = kinds.by_nothing, .whole = kinds.requests });
}

static void check_proxies(rf_input *input, const struct busiest_callers *busiest)
{
	size_t ranks[RF_EXAMINED_CALLERS] = { 0 }, count = 0;
	for (size_t rank = 0; rank < busiest->count; rank++)
		if (busiest->shared_identities[rank].is_private)
			ranks[count++] = rank;
	if (count > PROXY_FLEET)
		count = FEW_PROXIES;
	int64_t carried = 0, requests = rf_trace_summary(input->trace)->requests;
	for (size_t index = 0; index < count; index++)
		carried += busiest->requests[ranks[index]];
	if (carried <= requests / 2)
		return;

	GArray *addresses = rf_warning_items_new();
	for (size_t index = 0; index < count; index++)
		rf_add_warning_item(addresses, (struct rf_warning_item){ busiest->names[ranks[index]] });
	rf_warn(input->warnings,
		(struct rf_warning){ RF_WARN_PROXY_ADDRESS, .count = carried, .whole = requests, .items = addresses });
}

/*
 * The item's `count` is the threshold that was reached, or 0 if none was: a sample shows that there are many users,
 * agents or addresses, but not how many.
 */
static struct rf_warning_item sharing_of(const char *caller, const struct rf_shared_identity *seen)
{
	if (seen->users >= MANY_USERS)
		return (struct rf_warning_item){ caller, .count = MANY_USERS, .evidence = RF_MANY_USERS };
	if (seen->agents >= MANY_AGENTS)
		return (struct rf_warning_item){ caller, .count = MANY_AGENTS, .evidence = RF_MANY_AGENTS };
	return (struct rf_warning_item){ caller, .count = seen->addresses >= MANY_ADDRESSES ? MANY_ADDRESSES : 0,
					 .evidence = RF_MANY_ADDRESSES };
}

static void check_sharing(rf_input *input, const struct busiest_callers *busiest)
{
	g_autoptr(GArray) shared = rf_warning_items_new();
	for (size_t rank = 0; rank < busiest->count; rank++) {
		struct rf_warning_item item = sharing_of(busiest->names[rank], &busiest->shared_identities[rank]);
		if (busiest->requests[rank] >= SHARED_LEAST_REQUESTS && item.count)
			rf_add_warning_item(shared, item);
	}
	if (shared->len > 0)
		rf_warn(input->warnings,
			(struct rf_warning){ RF_WARN_SHARED_IDENTITY, .items = g_steal_pointer(&shared) });
}

void rf_health_check_callers(rf_input *input)
{
	struct busiest_callers busiest;
	find_busiest_callers(input, &busiest);
	check_identity(input);
	check_proxies(input, &busiest);
	check_sharing(input, &busiest);
}
