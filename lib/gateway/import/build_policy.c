/* Writes what an inquiry found as the routes, tiers and limits of a policy. */
#include "gateway/import/explore.h"

/* A limit to be: where one kind of caller meets one use. */
struct line {
	const struct rf_applied_limit *use;
	uint64_t addresses;
	char *routes; /* '1' or '0' for each route, then for the requests on none */
	enum rf_missing missing;
	bool anonymous;
};

struct placed {
	const struct line *line;
	rf_limit *limit;
	const GPtrArray *limits; /* the policy's or a tier's */
};

struct draft {
	struct rf_exploration *exploration;
	rf_config *config;
	rf_policy *policy;
	GPtrArray *lines; /* by kind of caller, a list of them */
	GHashTable *names; /* that limits have taken */
	GPtrArray *counters; /* for each, a list of struct placed */
	GHashTable *counter_names;
};

static rf_route *add_route(struct draft *draft, GHashTable *taken, const struct rf_request_class *request_class)
{
	const GPtrArray *known = draft->exploration->methods, *tests = request_class->passed;
	const struct rf_path_test *last = tests->len ? tests->pdata[tests->len - 1] : NULL;
	g_autoptr(GStrvBuilder) builder = g_strv_builder_new();

	for (size_t i = 0; request_class->methods != RF_EVERY && i < known->len; i++)
		if (request_class->methods >> i & 1)
			g_strv_builder_add(builder, known->pdata[i]);
	g_auto(GStrv) methods = g_strv_builder_end(builder);
	const char *path = !last	 ? ""
			   : *last->stem ? last->stem
					 : last->text + (g_str_has_prefix(last->text, "(?i)") ? 4 : 0);
	const char *preferred_name = rf_config_printf(draft->config, "%s %s", *methods ? *methods : "", path);
	rf_route *route =
		rf_policy_add_route(draft->policy, rf_config_name(draft->config, taken, preferred_name, "root"));

	route->methods = *methods ? g_steal_pointer(&methods) : NULL;
	return route;
}

static bool share_a_route(const struct rf_request_class *a, const struct rf_request_class *b)
{
	return a->methods == b->methods && rf_request_classes_match_alike(a, b) && rf_path_is_plain(a->passed) &&
	       rf_path_is_plain(b->passed);
}

/* Returns one leaf for each route, and last the leaf that takes all the rest. */
static GPtrArray *add_routes(struct draft *draft)
{
	const GPtrArray *request_classes = draft->exploration->request_classes;
	GPtrArray *firsts = rf_config_list(draft->config);
	GHashTable *taken = rf_config_table(draft->config);
	rf_route *route = NULL;

	for (size_t i = 0; i + 1 < request_classes->len; i++) {
		const struct rf_request_class *request_class = request_classes->pdata[i];
		if (!route || !share_a_route(request_classes->pdata[i - 1], request_class)) {
			route = add_route(draft, taken, request_class);
			g_ptr_array_add(firsts, request_classes->pdata[i]);
		}
		rf_path_describe(request_class->passed, route);
	}
	g_ptr_array_add(firsts, request_classes->pdata[request_classes->len - 1]);
	return firsts;
}

/*
 * A configuration that names callers by their key, or else by their address, lists both in one table. Such
 * addresses are written as callers, so for anonymous requests they count as unlisted.
 */
static uint64_t addresses_that_are_callers(const struct rf_exploration *exploration)
{
	const GPtrArray *known = g_hash_table_lookup(exploration->choices, exploration->caller);
	uint64_t kinds = 0;

	for (size_t kind = 1; known && kind < exploration->addresses->len; kind++) {
		const struct rf_listed_network *network = exploration->addresses->pdata[kind];
		for (size_t i = 0; i < known->len; i++)
			if (g_hash_table_contains(((struct rf_choices *)known->pdata[i])->outcomes, network->text))
				kinds |= UINT64_C(1) << kind;
	}
	return kinds;
}

static void add_to_line(struct draft *draft, struct rf_match match, size_t route, size_t route_count)
{
	GPtrArray *lines = draft->lines->pdata[match.caller];
	struct line *line = NULL;

	if (match.caller == RF_ANONYMOUS) {
		uint64_t callers = addresses_that_are_callers(draft->exploration);
		match.addresses = match.addresses & 1 ? match.addresses | callers : match.addresses & ~callers;
	}
	for (size_t i = 0; i < lines->len && !line; i++) {
		struct line *known = lines->pdata[i];
		line = known->use == match.use && known->addresses == match.addresses ? known : NULL;
	}
	if (!line && match.addresses) {
		line = rf_config_new0(draft->config, struct line);
		*line = (struct line){ match.use, match.addresses,
				       rf_config_keep(draft->config, g_strnfill(route_count, '0'), g_free) };
		g_ptr_array_add(lines, line);
	}
	if (line)
		line->routes[route] = '1';
}

static void gather_lines(struct draft *draft, const GPtrArray *request_classes)
{
	for (size_t i = 0; i < draft->exploration->callers->len; i++)
		g_ptr_array_add(draft->lines, rf_config_list(draft->config));
	/* The limits of most requests read best first. */
	for (size_t route = request_classes->len; route-- > 0;) {
		const GArray *matches = ((const struct rf_request_class *)request_classes->pdata[route])->matches;
		for (size_t i = 0; i < matches->len; i++)
			add_to_line(draft, g_array_index(matches, struct rf_match, i), route, request_classes->len);
	}
}

static bool counts_by(const struct rf_applied_limit *use, const char *source)
{
	g_auto(GStrv) sources = rf_value_sources(use->key);

	return source && g_strv_contains((const char *const *)sources, source);
}

/* Whether some request could be refused for what `line` counts. */
static bool feeds_a_refusal(const struct draft *draft, size_t caller, const struct line *line)
{
	for (size_t kind = 0; kind < draft->lines->len; kind++) {
		const GPtrArray *lines = draft->lines->pdata[kind];
		for (size_t i = 0;
		     (kind == caller || !counts_by(line->use, draft->exploration->caller)) && i < lines->len; i++) {
			const struct line *other = lines->pdata[i];
			if (!other->use->counts_only && g_str_equal(other->use->name, line->use->name) &&
			    g_str_equal(other->use->key, line->use->key) &&
			    (other->addresses & line->addresses || !counts_by(line->use, RF_ADDRESS)))
				return true;
		}
	}
	return false;
}

static void drop_idle_counts(struct draft *draft)
{
	for (size_t kind = 0; kind < draft->lines->len; kind++) {
		GPtrArray *lines = draft->lines->pdata[kind];
		for (unsigned i = lines->len; i-- > 0;) {
			const struct line *line = lines->pdata[i];
			if (line->use->counts_only && !feeds_a_refusal(draft, kind, line))
				g_ptr_array_remove_index(lines, i);
		}
	}
}

static bool same_reach(const struct line *a, const struct line *b)
{
	return a->addresses == b->addresses && g_str_equal(a->routes, b->routes);
}

static struct line *find_line(const GPtrArray *lines, const struct line *wanted)
{
	for (size_t i = 0; i < lines->len; i++) {
		struct line *line = lines->pdata[i];
		if (line->use == wanted->use && same_reach(line, wanted) && line->anonymous == wanted->anonymous)
			return line;
	}
	return NULL;
}

/* Takes from `anonymous` the same limit as `line`, whatever its key. */
static const struct line *take_twin(rf_config *config, GPtrArray *anonymous, const struct line *line)
{
	for (unsigned i = 0; i < anonymous->len; i++) {
		const struct line *twin = anonymous->pdata[i];
		if (same_reach(twin, line) &&
		    g_str_equal(rf_applied_limit_terms(config, twin->use), rf_applied_limit_terms(config, line->use)))
			return g_ptr_array_remove_index(anonymous, i);
	}
	return NULL;
}

/* Anonymous requests are on the default tier: says what each of its limits does with them, and adds their own. */
static void settle_anonymous(struct draft *draft)
{
	GPtrArray *lines = draft->lines->pdata[RF_UNLISTED], *anonymous = draft->lines->pdata[RF_ANONYMOUS];

	for (size_t i = 0; i < lines->len; i++) {
		struct line *line = lines->pdata[i];
		const struct line *twin = take_twin(draft->config, anonymous, line);
		bool by_caller = counts_by(line->use, draft->exploration->caller);

		if (by_caller && !twin)
			line->missing = RF_MISSING_UNLIMITED;
		else if (by_caller && !counts_by(twin->use, RF_ADDRESS))
			line->missing = RF_MISSING_SHARED;
		else if (!twin)
			rf_config_note(draft->config, line->use->place,
				       "the gateway spares requests without %s, but the policy's limit sees them too",
				       rf_source_words(draft->config, draft->exploration->caller));
	}
	for (size_t i = 0; i < anonymous->len; i++) {
		((struct line *)anonymous->pdata[i])->anonymous = true;
		g_ptr_array_add(lines, anonymous->pdata[i]);
	}
}

static const char *add_field(struct draft *draft, const char *role, const char *source)
{
	GArray *fields = draft->exploration->import->fields;

	for (size_t i = 0; i < fields->len; i++)
		if (g_str_equal(g_array_index(fields, struct rf_import_field, i).source, source))
			return g_array_index(fields, struct rf_import_field, i).role;
	if (!role) {
		const char *name = source + (g_str_has_prefix(source, RF_HEADER) ? strlen(RF_HEADER) : *source == '$');
		g_autofree char *word = g_strcanon(g_ascii_strdown(name, -1), G_CSET_a_2_z G_CSET_DIGITS, '_');
		role = rf_config_printf(draft->config, "by_%s", word);
	}
	struct rf_import_field field = { role, rf_config_printf(draft->config, "%s", source) };
	g_array_append_val(fields, field);
	return role;
}

static void set_key(struct draft *draft, rf_limit *limit, const struct line *line)
{
	g_auto(GStrv) sources = rf_value_sources(line->use->key);
	g_autoptr(GPtrArray) roles = g_ptr_array_new();

	limit->missing = line->missing;
	for (char **source = sources; *source; source++) {
		const char *role = rf_source_is_identity(*source) ? add_field(draft, NULL, *source) : *source;
		if (!rf_list_has(roles, role))
			g_ptr_array_add(roles, (void *)role);
		if (!sources[1] && g_str_has_prefix(role, "by_"))
			limit->missing = draft->exploration->import->missing;
	}
	if (roles->len == 0)
		g_ptr_array_add(roles, "all");
	if (roles->len == 1 && g_str_equal(roles->pdata[0], "caller"))
		return;
	g_ptr_array_add(roles, NULL);
	limit->per = g_strdupv((char **)roles->pdata);
}

static void set_routes(const rf_policy *policy, rf_limit *limit, const char *routes)
{
	char rest = routes[policy->routes->len];
	g_autoptr(GStrvBuilder) builder = g_strv_builder_new();

	for (size_t i = 0; i < policy->routes->len; i++)
		if (routes[i] != rest)
			g_strv_builder_add(builder, ((const rf_route *)policy->routes->pdata[i])->name);
	g_auto(GStrv) names = g_strv_builder_end(builder);
	if (*names)
		*(rest == '1' ? &limit->except : &limit->routes) = g_steal_pointer(&names);
}

static bool sees(uint64_t addresses, const struct rf_listed_network *network)
{
	return addresses >> (network ? network->kind : RF_UNLISTED) & 1;
}

static void set_networks(struct draft *draft, rf_limit *limit, const struct line *line)
{
	for (size_t i = 0; i < draft->exploration->networks->len; i++) {
		const struct rf_listed_network *network = draft->exploration->networks->pdata[i],
					       *around = network->within;
		bool seen = sees(line->addresses, network);

		if (seen == sees(line->addresses, around))
			continue;
		while (seen && around && !sees(line->addresses, around))
			around = around->within;
		if (seen && sees(line->addresses, around))
			rf_config_note(
				draft->config, line->use->place,
				"%s is limited inside an exempt network, which a policy cannot say: it is exempt too",
				network->text);
		else
			rf_caller_list_add(seen ? &limit->only : &limit->exempt, network->text, "");
	}
}

static bool routes_overlap(const char *a, const char *b)
{
	while (*a && !(*a == '1' && *b == '1'))
		a++, b++;
	return *a != '\0';
}

/* Whether one key's requests can meet both, and no one request can. */
static bool can_join(const struct draft *draft, const struct placed *a, const struct placed *b)
{
	bool together = a->limits == b->limits || a->limits == draft->policy->limits;

	if (!g_str_equal(a->line->use->name, b->line->use->name) ||
	    !g_str_equal(a->line->use->key, b->line->use->key) || a->line->anonymous != b->line->anonymous)
		return false;
	if (together)
		return !routes_overlap(a->line->routes, b->line->routes);
	return !counts_by(a->line->use, draft->exploration->caller);
}

/* The second limit on a counter is what makes it need a name. */
static void join_counter(struct draft *draft, const struct placed *placed)
{
	for (size_t i = 0; i < draft->counters->len; i++) {
		GPtrArray *members = draft->counters->pdata[i];
		rf_limit *first = ((struct placed *)members->pdata[0])->limit;
		size_t agreeing = 0;

		while (agreeing < members->len && can_join(draft, members->pdata[agreeing], placed))
			agreeing++;
		if (agreeing < members->len)
			continue;
		if (!first->counter)
			first->counter = g_strdup(rf_config_name(draft->config, draft->counter_names,
								 placed->line->use->name, "counter"));
		placed->limit->counter = g_strdup(first->counter);
		placed->limit->missing = first->missing;
		g_ptr_array_add(members, (void *)placed);
		return;
	}
	g_ptr_array_add(draft->counters, rf_config_list(draft->config));
	g_ptr_array_add(draft->counters->pdata[draft->counters->len - 1], (void *)placed);
}

static void add_limit(struct draft *draft, GPtrArray *limits, const struct line *line)
{
	const struct rf_applied_limit *use = line->use;
	rf_limit *limit = rf_limit_new(use->rule.algorithm);

	limit->rule = use->rule;
	limit->name = g_strdup(rf_config_name(draft->config, draft->names, use->name, "limit"));
	limit->comment = g_strconcat(rf_place_words(draft->config, use->place),
				     use->counts_only ? ": these requests are counted but never refused" : "", NULL);
	limit->stage = use->stage ? use->stage : limit->stage;
	limit->status = use->status;
	limit->dry_run = use->dry_run;
	limit->anonymous = line->anonymous;
	set_key(draft, limit, line);
	set_routes(draft->policy, limit, line->routes);
	set_networks(draft, limit, line);
	struct placed *placed = rf_config_new0(draft->config, struct placed);
	*placed = (struct placed){ line, limit, limits };
	join_counter(draft, placed);
	g_ptr_array_add(limits, limit);
}

/* Whether `lines` has every line of `others`, those for anonymous requests aside. */
static bool has_all(const GPtrArray *lines, const GPtrArray *others)
{
	for (size_t i = 0; i < others->len; i++)
		if (!((const struct line *)others->pdata[i])->anonymous && !find_line(lines, others->pdata[i]))
			return false;
	return true;
}

/* The kinds of caller that need a tier, the default first. Assigns or exempts the listed callers. */
static GArray *add_tiers(struct draft *draft)
{
	GArray *owners =
		rf_config_keep(draft->config, g_array_new(false, false, sizeof(size_t)), (GDestroyNotify)g_array_unref);
	GHashTable *taken = rf_config_table(draft->config);

	for (size_t i = 0; i < draft->lines->len; i += i == RF_UNLISTED ? 2 : 1) {
		const struct rf_caller_class *kind = draft->exploration->callers->pdata[i];
		const GPtrArray *lines = draft->lines->pdata[i];
		size_t tier = 0;

		for (; tier < owners->len; tier++) {
			const GPtrArray *others = draft->lines->pdata[g_array_index(owners, size_t, tier)];
			if (has_all(lines, others) && has_all(others, lines))
				break;
		}
		bool exempt = tier > 0 && lines->len == 0;
		if (tier == owners->len && !exempt) {
			rf_policy_add_tier(draft->policy, rf_config_name(draft->config, taken, kind->label,
									 tier ? "listed" : RF_DEFAULT_TIER));
			g_array_append_val(owners, i);
		}
		for (size_t n = 0; tier > 0 && n < kind->names->len; n++) {
			if (exempt)
				rf_caller_list_add(&draft->policy->exempt, kind->names->pdata[n], "");
			else
				rf_policy_assign(draft->policy, kind->names->pdata[n],
						 rf_policy_tier_name(draft->policy, (int)tier));
		}
	}
	draft->policy->default_tier = g_strdup(rf_policy_tier_name(draft->policy, 0));
	return owners;
}

static bool is_in_every_tier(const struct draft *draft, const GArray *owners, const struct line *line)
{
	for (size_t tier = 0; tier < owners->len; tier++)
		if (!find_line(draft->lines->pdata[g_array_index(owners, size_t, tier)], line))
			return false;
	return owners->len > 1;
}

/* What every tier has belongs to the policy, so that it has one set of counters. */
static void add_limits(struct draft *draft, const GArray *owners, size_t kind, GPtrArray *limits)
{
	const GPtrArray *lines = draft->lines->pdata[kind];

	for (size_t i = 0; i < lines->len; i++)
		if (is_in_every_tier(draft, owners, lines->pdata[i]) == (limits == draft->policy->limits))
			add_limit(draft, limits, lines->pdata[i]);
}

void rf_build_policy(struct rf_exploration *exploration)
{
	rf_config *config = exploration->config;
	struct draft draft = { exploration,
			       config,
			       exploration->import->policy,
			       rf_config_list(config),
			       rf_config_table(config),
			       rf_config_list(config),
			       rf_config_table(config) };

	gather_lines(&draft, add_routes(&draft));
	drop_idle_counts(&draft);
	if (exploration->caller) {
		add_field(&draft, "caller", exploration->caller);
		settle_anonymous(&draft);
	}
	const GArray *owners = add_tiers(&draft);
	add_limits(&draft, owners, RF_UNLISTED, draft.policy->limits);
	for (size_t tier = 0; tier < owners->len; tier++)
		add_limits(&draft, owners, g_array_index(owners, size_t, tier),
			   ((rf_tier *)draft.policy->tiers->pdata[tier])->limits);
}
