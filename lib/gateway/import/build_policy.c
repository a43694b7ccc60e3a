/*
 * Writes the results of rf_explore() as a policy. It gathers each class of callers' limits, with the routes that they
 * are on. Classes of addresses become each limit's `only` and `exempt`.
 */
#include "gateway/import/builder.h"

/*
 * A configuration that names callers by their key, or else by their address, lists both in one table. Returns the
 * classes of such addresses. The policy lists them as callers, so for anonymous requests they count as unlisted.
 */
static uint64_t addresses_that_are_callers(const struct rf_exploration *exploration)
{
	const GPtrArray *known = g_hash_table_lookup(exploration->lookups, exploration->caller_attribute);
	uint64_t classes = 0;

	for (size_t address_class = 1; known && address_class < exploration->address_classes->len; address_class++) {
		const struct rf_listed_network *network = exploration->address_classes->pdata[address_class];
		for (size_t i = 0; i < known->len; i++)
			if (g_hash_table_contains(((struct rf_lookup *)known->pdata[i])->results, network->text))
				classes |= UINT64_C(1) << address_class;
	}
	return classes;
}

static void add_match(struct rf_builder *builder, struct rf_match match, size_t route, size_t route_count)
{
	GPtrArray *pending_limits = builder->pending_limits->pdata[match.caller_class];
	struct rf_pending_limit *pending = NULL;

	if (match.caller_class == RF_ANONYMOUS) {
		uint64_t callers = addresses_that_are_callers(builder->exploration);
		match.address_classes =
			match.address_classes & 1 ? match.address_classes | callers : match.address_classes & ~callers;
	}
	for (size_t i = 0; i < pending_limits->len && !pending; i++) {
		struct rf_pending_limit *known = pending_limits->pdata[i];
		pending = known->applied == match.applied && known->address_classes == match.address_classes ? known
													     : NULL;
	}
	if (!pending && match.address_classes) {
		pending = rf_config_new0(builder->config, struct rf_pending_limit);
		*pending = (struct rf_pending_limit){ match.applied, match.address_classes,
						      rf_config_keep(builder->config, g_strnfill(route_count, '0'),
								     g_free) };
		g_ptr_array_add(pending_limits, pending);
	}
	if (pending)
		pending->routes[route] = '1';
}

static void gather_pending_limits(struct rf_builder *builder, const GPtrArray *request_classes)
{
	for (size_t i = 0; i < builder->exploration->caller_classes->len; i++)
		g_ptr_array_add(builder->pending_limits, rf_config_list(builder->config));
	/* The last classes are the most general, and a policy reads best with their limits first. */
	for (size_t route = request_classes->len; route-- > 0;) {
		const GArray *matches = ((const struct rf_request_class *)request_classes->pdata[route])->matches;
		for (size_t i = 0; i < matches->len; i++)
			add_match(builder, g_array_index(matches, struct rf_match, i), route, request_classes->len);
	}
}

bool rf_applied_counts_by(const struct rf_applied_limit *applied, const char *attribute)
{
	g_auto(GStrv) attributes = rf_value_attributes(applied->key);

	return attribute && g_strv_contains((const char *const *)attributes, attribute);
}

/* Whether some other limit refuses by the counter that `pending` charges. */
static bool can_cause_refusal(const struct rf_builder *builder, size_t own_class,
			      const struct rf_pending_limit *pending)
{
	for (size_t caller_class = 0; caller_class < builder->pending_limits->len; caller_class++) {
		const GPtrArray *pending_limits = builder->pending_limits->pdata[caller_class];
		for (size_t i = 0; (caller_class == own_class ||
				    !rf_applied_counts_by(pending->applied, builder->exploration->caller_attribute)) &&
				   i < pending_limits->len;
		     i++) {
			const struct rf_pending_limit *other = pending_limits->pdata[i];
			if (!other->applied->counts_only && g_str_equal(other->applied->name, pending->applied->name) &&
			    g_str_equal(other->applied->key, pending->applied->key) &&
			    (other->address_classes & pending->address_classes ||
			     !rf_applied_counts_by(pending->applied, RF_ADDRESS)))
				return true;
		}
	}
	return false;
}

static void drop_unchecked_counters(struct rf_builder *builder)
{
	for (size_t caller_class = 0; caller_class < builder->pending_limits->len; caller_class++) {
		GPtrArray *pending_limits = builder->pending_limits->pdata[caller_class];
		for (unsigned i = pending_limits->len; i-- > 0;) {
			const struct rf_pending_limit *pending = pending_limits->pdata[i];
			if (pending->applied->counts_only && !can_cause_refusal(builder, caller_class, pending))
				g_ptr_array_remove_index(pending_limits, i);
		}
	}
}

static bool same_scope(const struct rf_pending_limit *a, const struct rf_pending_limit *b)
{
	return a->address_classes == b->address_classes && g_str_equal(a->routes, b->routes);
}

struct rf_pending_limit *rf_find_pending(const GPtrArray *pending_limits, const struct rf_pending_limit *wanted)
{
	for (size_t i = 0; i < pending_limits->len; i++) {
		struct rf_pending_limit *pending = pending_limits->pdata[i];
		if (pending->applied == wanted->applied && same_scope(pending, wanted) &&
		    pending->anonymous == wanted->anonymous)
			return pending;
	}
	return NULL;
}

/* Whether a policy's `missing` can turn the key of `named` into that of `anonymous`. */
static bool key_stands_in(const struct rf_builder *builder, const struct rf_applied_limit *named,
			  const struct rf_applied_limit *anonymous)
{
	g_auto(GStrv) own = rf_value_attributes(named->key), others = rf_value_attributes(anonymous->key);
	const char *caller = builder->exploration->caller_attribute;

	if (!rf_applied_counts_by(named, caller))
		return g_str_equal(named->key, anonymous->key);
	for (char **attribute = own; *attribute; attribute++)
		if (!g_str_equal(*attribute, caller) && !rf_applied_counts_by(anonymous, *attribute))
			return false;
	for (char **attribute = others; *attribute; attribute++)
		if (!g_str_equal(*attribute, RF_ADDRESS) && !rf_applied_counts_by(named, *attribute))
			return false;
	return !others[0] || !own[1] || rf_applied_counts_by(anonymous, RF_ADDRESS);
}

/* The limit of requests with no key that equals `pending` but for the caller; NULL if there is none. */
static struct rf_pending_limit *find_equivalent(const struct rf_builder *builder,
						const struct rf_pending_limit *pending)
{
	const GPtrArray *anonymous = builder->pending_limits->pdata[RF_ANONYMOUS];

	for (size_t i = 0; i < anonymous->len; i++) {
		struct rf_pending_limit *equivalent = anonymous->pdata[i];
		if (same_scope(equivalent, pending) && key_stands_in(builder, pending->applied, equivalent->applied) &&
		    g_str_equal(rf_applied_limit_signature(builder->config, equivalent->applied),
				rf_applied_limit_signature(builder->config, pending->applied)))
			return equivalent;
	}
	return NULL;
}

/*
 * The limits on one counter have one `missing`, so a counter of callers takes requests with no key in all or in none.
 */
static GHashTable *counters_without_equivalents(const struct rf_builder *builder)
{
	const GPtrArray *named = builder->pending_limits->pdata[RF_UNLISTED];
	GHashTable *names = rf_config_table(builder->config);

	for (size_t i = 0; i < named->len; i++) {
		const struct rf_pending_limit *pending = named->pdata[i];
		if (rf_applied_counts_by(pending->applied, builder->exploration->caller_attribute) &&
		    !find_equivalent(builder, pending))
			g_hash_table_add(names, (void *)pending->applied->name);
	}
	return names;
}

/*
 * A policy has no tier for anonymous requests: they are on the default tier. So this sets `missing` on that tier's
 * limits, and adds to the tier the limits that apply only to anonymous requests.
 */
void rf_merge_anonymous(struct rf_builder *builder)
{
	GPtrArray *pending_limits = builder->pending_limits->pdata[RF_UNLISTED],
		  *anonymous = builder->pending_limits->pdata[RF_ANONYMOUS];
	GHashTable *apart = counters_without_equivalents(builder);

	for (size_t i = 0; i < pending_limits->len; i++) {
		struct rf_pending_limit *pending = pending_limits->pdata[i];
		bool by_caller = rf_applied_counts_by(pending->applied, builder->exploration->caller_attribute);
		struct rf_pending_limit *equivalent = by_caller && g_hash_table_contains(apart, pending->applied->name)
							      ? NULL
							      : find_equivalent(builder, pending);

		g_ptr_array_remove(anonymous, equivalent);
		if (by_caller && !equivalent)
			pending->missing = RF_MISSING_UNLIMITED;
		else if (by_caller && !rf_applied_counts_by(equivalent->applied, RF_ADDRESS))
			pending->missing = RF_MISSING_SHARED;
		else if (!equivalent)
			rf_config_note(builder->config, pending->applied->place,
				       "the gateway spares requests without %s, but the policy's limit sees them too",
				       rf_attribute_words(builder->config, builder->exploration->caller_attribute));
	}
	for (size_t i = 0; i < anonymous->len; i++) {
		((struct rf_pending_limit *)anonymous->pdata[i])->anonymous = true;
		g_ptr_array_add(pending_limits, anonymous->pdata[i]);
	}
}

const char *rf_add_field(struct rf_builder *builder, const char *role, const char *attribute)
{
	GArray *fields = builder->exploration->import->fields;

	for (size_t i = 0; i < fields->len; i++)
		if (g_str_equal(g_array_index(fields, struct rf_import_field, i).attribute, attribute))
			return g_array_index(fields, struct rf_import_field, i).role;
	if (!role) {
		const char *name =
			attribute + (g_str_has_prefix(attribute, RF_HEADER) ? strlen(RF_HEADER) : *attribute == '$');
		g_autofree char *word = g_strcanon(g_ascii_strdown(name, -1), G_CSET_a_2_z G_CSET_DIGITS, '_');
		role = rf_config_printf(builder->config, "by_%s", word);
	}
	const struct rf_other_key *key = g_hash_table_lookup(builder->exploration->other_keys, attribute);
	struct rf_import_field field = { role, rf_config_printf(builder->config, "%s", attribute),
					 g_str_equal(role, "caller") ? builder->exploration->fallbacks
					 : key			     ? key->fallbacks
								     : rf_config_list(builder->config),
					 rf_name_of_attribute(builder->exploration, attribute, true) };
	g_array_append_val(fields, field);
	return role;
}

static void set_key(struct rf_builder *builder, rf_limit *limit, const struct rf_pending_limit *pending)
{
	g_auto(GStrv) attributes = rf_value_attributes(pending->applied->key);
	g_autoptr(GPtrArray) roles = g_ptr_array_new();

	limit->missing = pending->missing;
	for (char **attribute = attributes; *attribute; attribute++) {
		const char *role =
			rf_attribute_is_identity(*attribute) ? rf_add_field(builder, NULL, *attribute) : *attribute;
		const struct rf_other_key *key = g_hash_table_lookup(builder->exploration->other_keys, *attribute);
		void *missing;

		if (!rf_list_has(roles, role))
			g_ptr_array_add(roles, (void *)role);
		if (key && g_hash_table_lookup_extended(key->missing, pending->applied->name, NULL, &missing))
			limit->missing = GPOINTER_TO_INT(missing);
		else if (!attributes[1] && g_str_has_prefix(role, "by_"))
			limit->missing = builder->exploration->import->missing;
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
	g_autoptr(GStrvBuilder) list = g_strv_builder_new();

	for (size_t i = 0; i < policy->routes->len; i++)
		if (routes[i] != rest)
			g_strv_builder_add(list, ((const rf_route *)policy->routes->pdata[i])->name);
	g_auto(GStrv) names = g_strv_builder_end(list);
	if (*names)
		*(rest == '1' ? &limit->except : &limit->routes) = g_steal_pointer(&names);
}

static bool covers_network(uint64_t address_classes, const struct rf_listed_network *network)
{
	return address_classes >> (network ? network->address_class : RF_UNLISTED) & 1;
}

static void set_networks(struct rf_builder *builder, rf_limit *limit, const struct rf_pending_limit *pending)
{
	for (size_t i = 0; i < builder->exploration->networks->len; i++) {
		const struct rf_listed_network *network = builder->exploration->networks->pdata[i],
					       *parent = network->parent;
		bool covered = covers_network(pending->address_classes, network);

		if (covered == covers_network(pending->address_classes, parent))
			continue;
		while (covered && parent && !covers_network(pending->address_classes, parent))
			parent = parent->parent;
		if (covered && covers_network(pending->address_classes, parent))
			rf_config_note(
				builder->config, pending->applied->place,
				"%s is limited inside an exempt network, which a policy cannot say: it is exempt too",
				network->text);
		else
			rf_caller_list_add(covered ? &limit->only : &limit->exempt, network->text, "");
	}
}

static bool routes_overlap(const char *a, const char *b)
{
	while (*a && !(*a == '1' && *b == '1'))
		a++, b++;
	return *a != '\0';
}

static bool use_one_counter(const struct rf_added_limit *a, const struct rf_added_limit *b)
{
	return g_str_equal(a->pending->applied->name, b->pending->applied->name) &&
	       g_str_equal(a->pending->applied->key, b->pending->applied->key) &&
	       a->pending->anonymous == b->pending->anonymous;
}

static bool is_of_a_tier(const rf_policy *policy, const GPtrArray *limits)
{
	for (size_t i = 0; i < policy->tiers->len; i++)
		if (rf_tier_at(policy, (int)i)->limits == limits)
			return true;
	return false;
}

/*
 * Whether the two limits use one counter of the gateway, which one key's requests can reach through either of them,
 * though no single request through both. A limit for every tier, as `first` on the counter, links the tiers' own.
 */
static bool can_share_counter(const struct rf_builder *builder, const struct rf_added_limit *first,
			      const struct rf_added_limit *a, const struct rf_added_limit *b)
{
	if (!use_one_counter(a, b))
		return false;
	if (a->limits == b->limits || a->limits == builder->policy->limits)
		return !rf_limits_overlap(a->limit, b->limit);
	return !rf_applied_counts_by(a->pending->applied, builder->exploration->caller_attribute) ||
	       (first->limits == builder->policy->limits && is_of_a_tier(builder->policy, b->limits));
}

/* Notes an earlier limit that other requests of one key reach, and whose counter the policy could not give this one. */
static void note_unshared(const struct rf_builder *builder, const struct rf_added_limit *added)
{
	for (size_t i = 0; i < builder->added->len; i++) {
		const struct rf_added_limit *other = builder->added->pdata[i];
		bool same_addresses = other->pending->address_classes & added->pending->address_classes;
		bool is_apart = same_addresses ? !routes_overlap(other->pending->routes, added->pending->routes)
					       : !rf_applied_counts_by(added->pending->applied, RF_ADDRESS);

		if (use_one_counter(other, added) && is_apart &&
		    (other->limits == added->limits || other->limits == builder->policy->limits) &&
		    (!added->limit->counter || g_strcmp0(other->limit->counter, added->limit->counter) != 0))
			rf_config_note(
				builder->config, added->pending->applied->place,
				"this limit shares its counter with %s, but in the policy each counts for itself",
				other->limit->name);
	}
}

/* Puts the limit on the first counter that it can share. A counter gets a name only once it has a second limit. */
static void assign_counter(struct rf_builder *builder, const struct rf_added_limit *added)
{
	for (size_t i = 0; i < builder->counters->len; i++) {
		GPtrArray *members = builder->counters->pdata[i];
		rf_limit *first = ((struct rf_added_limit *)members->pdata[0])->limit;
		size_t agreeing = 0;

		while (agreeing < members->len &&
		       can_share_counter(builder, members->pdata[0], members->pdata[agreeing], added))
			agreeing++;
		if (agreeing < members->len)
			continue;
		if (!first->counter)
			first->counter = g_strdup(rf_config_unique_name(builder->config, builder->counter_names,
									added->pending->applied->name, "counter"));
		added->limit->counter = g_strdup(first->counter);
		added->limit->missing = first->missing;
		g_ptr_array_add(members, (void *)added);
		return;
	}
	g_ptr_array_add(builder->counters, rf_config_list(builder->config));
	g_ptr_array_add(builder->counters->pdata[builder->counters->len - 1], (void *)added);
}

rf_limit *rf_add_limit(struct rf_builder *builder, GPtrArray *limits, const struct rf_pending_limit *pending)
{
	const struct rf_applied_limit *applied = pending->applied;
	rf_limit *limit = rf_limit_new(applied->rule.algorithm);

	limit->rule = applied->rule;
	limit->name = g_strdup(rf_config_unique_name(builder->config, builder->names, applied->name, "limit"));
	limit->comment =
		g_strconcat(rf_place_words(builder->config, applied->place),
			    applied->counts_only ? ": these requests are counted but never refused" : "", NULL);
	limit->stage = applied->stage ? applied->stage : limit->stage;
	limit->status = applied->status;
	limit->retry_after_us = applied->retry_after_us;
	limit->cost = applied->cost || applied->cost_logged ? applied->cost : 1;
	limit->cost_logged = applied->cost_logged;
	limit->dry_run = applied->dry_run;
	limit->anonymous = pending->anonymous;
	set_key(builder, limit, pending);
	if (builder->exploration->import->anonymous_tier && limits == builder->policy->limits &&
	    rf_applied_counts_by(applied, builder->exploration->caller_attribute))
		limit->missing = RF_MISSING_UNLIMITED;
	set_routes(builder->policy, limit, pending->routes);
	set_networks(builder, limit, pending);
	struct rf_added_limit *added = rf_config_new0(builder->config, struct rf_added_limit);
	*added = (struct rf_added_limit){ pending, limit, limits };
	assign_counter(builder, added);
	note_unshared(builder, added);
	g_ptr_array_add(limits, limit);
	g_hash_table_insert(builder->exploration->import->applied, limit, (void *)applied);
	g_ptr_array_add(builder->added, added);
	return limit;
}

/* A limit of `others` that the first list lacks, leaving aside those that are only for anonymous requests; or NULL. */
static const struct rf_pending_limit *first_lacking(const GPtrArray *pending_limits, const GPtrArray *others)
{
	for (size_t i = 0; i < others->len; i++)
		if (!((const struct rf_pending_limit *)others->pdata[i])->anonymous &&
		    !rf_find_pending(pending_limits, others->pdata[i]))
			return others->pdata[i];
	return NULL;
}

static const struct rf_pending_limit *first_difference(const struct rf_builder *builder, size_t one, size_t other)
{
	const struct rf_pending_limit *lacking =
		first_lacking(builder->pending_limits->pdata[one], builder->pending_limits->pdata[other]);

	return lacking ? lacking
		       : first_lacking(builder->pending_limits->pdata[other], builder->pending_limits->pdata[one]);
}

bool rf_have_same_limits(const struct rf_builder *builder, size_t one, size_t other)
{
	return !first_difference(builder, one, other);
}

static void drop_variants(struct rf_builder *builder)
{
	const struct rf_exploration *exploration = builder->exploration;

	for (size_t i = exploration->first_variant; i < exploration->caller_classes->len; i++) {
		const struct rf_caller_class *variant = rf_caller_class_at(exploration, i);
		const struct rf_pending_limit *differing = first_difference(builder, i, variant->original);

		if (!differing)
			continue;
		struct rf_place place = differing->applied->place;
		if (variant->carrier)
			rf_config_note(builder->config, place,
				       "a caller in %s meets other limits than in %s, but the policy treats both alike",
				       rf_attribute_words(builder->config, variant->carrier),
				       rf_attribute_words(builder->config, exploration->caller_attribute));
		else
			rf_config_note(builder->config, place,
				       "%s the policy has the limits for an unknown value of %s",
				       *variant->tier_value ? "for listed callers," : "for requests with no tier,",
				       rf_attribute_words(builder->config, exploration->tier_attribute));
	}
	g_ptr_array_set_size(builder->pending_limits, (int)exploration->first_variant);
}

static bool needs_listener(const struct rf_import *import, const struct rf_request_class *first)
{
	return first->listener || (rf_list_has(import->logged, RF_LISTENER) &&
				   g_strcmp0(import->request->host, import->site->listener) == 0);
}

void rf_build_policy(struct rf_exploration *exploration)
{
	rf_config *config = exploration->config;
	struct rf_builder builder = { exploration,
				      config,
				      exploration->import->policy,
				      rf_config_list(config),
				      rf_config_table(config),
				      rf_config_list(config),
				      rf_config_table(config),
				      rf_config_list(config) };
	const GPtrArray *route_classes = rf_build_routes(exploration);

	gather_pending_limits(&builder, route_classes);
	drop_unchecked_counters(&builder);
	drop_variants(&builder);
	if (exploration->caller_attribute) {
		rf_add_field(&builder, "caller", exploration->caller_attribute);
		exploration->import->caller_variable =
			rf_name_of_attribute(exploration, exploration->caller_attribute, false);
	}
	if (needs_listener(exploration->import, route_classes->pdata[0]))
		rf_add_field(&builder, RF_LISTENER, RF_LISTENER);
	rf_build_tiers(&builder);
}
