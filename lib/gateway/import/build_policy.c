/*
 * Writes the results of rf_explore() as a policy. Classes of requests become routes, classes of callers become tiers
 * and exemptions, and classes of addresses become each limit's `only` and `exempt`.
 */
#include "gateway/import/internal.h"

/* One future limit of the policy: a gateway's limit, for one class of callers. */
struct pending_limit {
	const struct rf_applied_limit *applied;
	uint64_t address_classes;
	char *routes; /* '1' or '0' for each route, and last for requests on no route */
	enum rf_missing missing;
	bool anonymous;
};

struct added_limit {
	const struct pending_limit *pending;
	rf_limit *limit;
	const GPtrArray *limits; /* the list that holds it: the policy's or a tier's */
};

struct builder {
	struct rf_exploration *exploration;
	rf_config *config;
	rf_policy *policy;
	GPtrArray *pending_limits; /* for each caller class, a list of struct pending_limit */
	GHashTable *names; /* the names that limits have taken */
	GPtrArray *counters; /* for each counter, a list of the struct added_limit that share it */
	GHashTable *counter_names;
	const struct rf_logged_value *logged_tier; /* the log's field that names each class's tier, or NULL */
};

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

static void add_match(struct builder *builder, struct rf_match match, size_t route, size_t route_count)
{
	GPtrArray *pending_limits = builder->pending_limits->pdata[match.caller_class];
	struct pending_limit *pending = NULL;

	if (match.caller_class == RF_ANONYMOUS) {
		uint64_t callers = addresses_that_are_callers(builder->exploration);
		match.address_classes =
			match.address_classes & 1 ? match.address_classes | callers : match.address_classes & ~callers;
	}
	for (size_t i = 0; i < pending_limits->len && !pending; i++) {
		struct pending_limit *known = pending_limits->pdata[i];
		pending = known->applied == match.applied && known->address_classes == match.address_classes ? known
													     : NULL;
	}
	if (!pending && match.address_classes) {
		pending = rf_config_new0(builder->config, struct pending_limit);
		*pending =
			(struct pending_limit){ match.applied, match.address_classes,
						rf_config_keep(builder->config, g_strnfill(route_count, '0'), g_free) };
		g_ptr_array_add(pending_limits, pending);
	}
	if (pending)
		pending->routes[route] = '1';
}

static void gather_pending_limits(struct builder *builder, const GPtrArray *request_classes)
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

static bool counts_by(const struct rf_applied_limit *applied, const char *attribute)
{
	g_auto(GStrv) attributes = rf_value_attributes(applied->key);

	return attribute && g_strv_contains((const char *const *)attributes, attribute);
}

/* Whether some other limit refuses by the counter that `pending` charges. */
static bool can_cause_refusal(const struct builder *builder, size_t own_class, const struct pending_limit *pending)
{
	for (size_t caller_class = 0; caller_class < builder->pending_limits->len; caller_class++) {
		const GPtrArray *pending_limits = builder->pending_limits->pdata[caller_class];
		for (size_t i = 0; (caller_class == own_class ||
				    !counts_by(pending->applied, builder->exploration->caller_attribute)) &&
				   i < pending_limits->len;
		     i++) {
			const struct pending_limit *other = pending_limits->pdata[i];
			if (!other->applied->counts_only && g_str_equal(other->applied->name, pending->applied->name) &&
			    g_str_equal(other->applied->key, pending->applied->key) &&
			    (other->address_classes & pending->address_classes ||
			     !counts_by(pending->applied, RF_ADDRESS)))
				return true;
		}
	}
	return false;
}

static void drop_unchecked_counters(struct builder *builder)
{
	for (size_t caller_class = 0; caller_class < builder->pending_limits->len; caller_class++) {
		GPtrArray *pending_limits = builder->pending_limits->pdata[caller_class];
		for (unsigned i = pending_limits->len; i-- > 0;) {
			const struct pending_limit *pending = pending_limits->pdata[i];
			if (pending->applied->counts_only && !can_cause_refusal(builder, caller_class, pending))
				g_ptr_array_remove_index(pending_limits, i);
		}
	}
}

static bool same_scope(const struct pending_limit *a, const struct pending_limit *b)
{
	return a->address_classes == b->address_classes && g_str_equal(a->routes, b->routes);
}

static struct pending_limit *find_pending(const GPtrArray *pending_limits, const struct pending_limit *wanted)
{
	for (size_t i = 0; i < pending_limits->len; i++) {
		struct pending_limit *pending = pending_limits->pdata[i];
		if (pending->applied == wanted->applied && same_scope(pending, wanted) &&
		    pending->anonymous == wanted->anonymous)
			return pending;
	}
	return NULL;
}

/* Whether a policy's `missing` can turn the key of `named` into that of `anonymous`. */
static bool key_stands_in(const struct builder *builder, const struct rf_applied_limit *named,
			  const struct rf_applied_limit *anonymous)
{
	g_auto(GStrv) own = rf_value_attributes(named->key), others = rf_value_attributes(anonymous->key);
	const char *caller = builder->exploration->caller_attribute;

	if (!counts_by(named, caller))
		return g_str_equal(named->key, anonymous->key);
	for (char **attribute = own; *attribute; attribute++)
		if (!g_str_equal(*attribute, caller) && !counts_by(anonymous, *attribute))
			return false;
	for (char **attribute = others; *attribute; attribute++)
		if (!g_str_equal(*attribute, RF_ADDRESS) && !counts_by(named, *attribute))
			return false;
	return !others[0] || !own[1] || counts_by(anonymous, RF_ADDRESS);
}

/* Removes from `anonymous`, and returns, a limit that equals `pending` but for the caller. NULL if there is none. */
static const struct pending_limit *take_equivalent(const struct builder *builder, GPtrArray *anonymous,
						   const struct pending_limit *pending)
{
	for (unsigned i = 0; i < anonymous->len; i++) {
		const struct pending_limit *equivalent = anonymous->pdata[i];
		if (same_scope(equivalent, pending) && key_stands_in(builder, pending->applied, equivalent->applied) &&
		    g_str_equal(rf_applied_limit_signature(builder->config, equivalent->applied),
				rf_applied_limit_signature(builder->config, pending->applied)))
			return g_ptr_array_remove_index(anonymous, i);
	}
	return NULL;
}

/*
 * A policy has no tier for anonymous requests: they are on the default tier. So this sets `missing` on that tier's
 * limits, and adds to the tier the limits that apply only to anonymous requests.
 */
static void merge_anonymous(struct builder *builder)
{
	GPtrArray *pending_limits = builder->pending_limits->pdata[RF_UNLISTED],
		  *anonymous = builder->pending_limits->pdata[RF_ANONYMOUS];

	for (size_t i = 0; i < pending_limits->len; i++) {
		struct pending_limit *pending = pending_limits->pdata[i];
		const struct pending_limit *equivalent = take_equivalent(builder, anonymous, pending);
		bool by_caller = counts_by(pending->applied, builder->exploration->caller_attribute);

		if (by_caller && !equivalent)
			pending->missing = RF_MISSING_UNLIMITED;
		else if (by_caller && !counts_by(equivalent->applied, RF_ADDRESS))
			pending->missing = RF_MISSING_SHARED;
		else if (!equivalent)
			rf_config_note(builder->config, pending->applied->place,
				       "the gateway spares requests without %s, but the policy's limit sees them too",
				       rf_attribute_words(builder->config, builder->exploration->caller_attribute));
	}
	for (size_t i = 0; i < anonymous->len; i++) {
		((struct pending_limit *)anonymous->pdata[i])->anonymous = true;
		g_ptr_array_add(pending_limits, anonymous->pdata[i]);
	}
}

/* Returns the policy's field for an attribute, and adds it if it is new. With a NULL `role`, a name is made up. */
static const char *add_field(struct builder *builder, const char *role, const char *attribute)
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
	struct rf_import_field field = { role, rf_config_printf(builder->config, "%s", attribute),
					 g_str_equal(role, "caller") ? builder->exploration->fallbacks
								     : rf_config_list(builder->config),
					 rf_logged_name_of(builder->exploration, attribute) };
	g_array_append_val(fields, field);
	return role;
}

static void set_key(struct builder *builder, rf_limit *limit, const struct pending_limit *pending)
{
	g_auto(GStrv) attributes = rf_value_attributes(pending->applied->key);
	g_autoptr(GPtrArray) roles = g_ptr_array_new();

	limit->missing = pending->missing;
	for (char **attribute = attributes; *attribute; attribute++) {
		const char *role =
			rf_attribute_is_identity(*attribute) ? add_field(builder, NULL, *attribute) : *attribute;
		if (!rf_list_has(roles, role))
			g_ptr_array_add(roles, (void *)role);
		if (!attributes[1] && g_str_has_prefix(role, "by_"))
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

static void set_networks(struct builder *builder, rf_limit *limit, const struct pending_limit *pending)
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

/*
 * Whether the two limits use one counter of the gateway, which one key's requests can reach through either of them,
 * though no single request through both.
 */
static bool can_share_counter(const struct builder *builder, const struct added_limit *a, const struct added_limit *b)
{
	bool together = a->limits == b->limits || a->limits == builder->policy->limits;

	if (!g_str_equal(a->pending->applied->name, b->pending->applied->name) ||
	    !g_str_equal(a->pending->applied->key, b->pending->applied->key) ||
	    a->pending->anonymous != b->pending->anonymous)
		return false;
	if (together)
		return !routes_overlap(a->pending->routes, b->pending->routes);
	return !counts_by(a->pending->applied, builder->exploration->caller_attribute);
}

/* Puts the limit on the first counter that it can share. A counter gets a name only once it has a second limit. */
static void assign_counter(struct builder *builder, const struct added_limit *added)
{
	for (size_t i = 0; i < builder->counters->len; i++) {
		GPtrArray *members = builder->counters->pdata[i];
		rf_limit *first = ((struct added_limit *)members->pdata[0])->limit;
		size_t agreeing = 0;

		while (agreeing < members->len && can_share_counter(builder, members->pdata[agreeing], added))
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

static void add_limit(struct builder *builder, GPtrArray *limits, const struct pending_limit *pending)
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
	limit->dry_run = applied->dry_run;
	limit->anonymous = pending->anonymous;
	set_key(builder, limit, pending);
	if (builder->exploration->import->anonymous_tier && limits == builder->policy->limits &&
	    counts_by(applied, builder->exploration->caller_attribute))
		limit->missing = RF_MISSING_UNLIMITED;
	set_routes(builder->policy, limit, pending->routes);
	set_networks(builder, limit, pending);
	struct added_limit *added = rf_config_new0(builder->config, struct added_limit);
	*added = (struct added_limit){ pending, limit, limits };
	assign_counter(builder, added);
	g_ptr_array_add(limits, limit);
	g_hash_table_insert(builder->exploration->import->applied, limit, (void *)applied);
}

/* Whether the first list has every limit of `others`, leaving aside those that are only for anonymous requests. */
static bool has_all(const GPtrArray *pending_limits, const GPtrArray *others)
{
	for (size_t i = 0; i < others->len; i++)
		if (!((const struct pending_limit *)others->pdata[i])->anonymous &&
		    !find_pending(pending_limits, others->pdata[i]))
			return false;
	return true;
}

static bool have_same_limits(const struct builder *builder, size_t one, size_t other)
{
	return has_all(builder->pending_limits->pdata[one], builder->pending_limits->pdata[other]) &&
	       has_all(builder->pending_limits->pdata[other], builder->pending_limits->pdata[one]);
}

static void drop_variants(struct builder *builder)
{
	const struct rf_exploration *exploration = builder->exploration;
	struct rf_place place = { exploration->import->request->paths[0] };

	for (size_t i = exploration->first_variant; i < exploration->caller_classes->len; i++) {
		const struct rf_caller_class *variant = rf_caller_class_at(exploration, i);

		if (have_same_limits(builder, i, variant->original))
			continue;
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

static const char *logged_text(const struct rf_logged_value *logged, size_t caller_class)
{
	return logged && logged->texts ? g_hash_table_lookup(logged->texts, GSIZE_TO_POINTER(caller_class)) : NULL;
}

/* Whether the field has a name for each class, not always the same, and classes of one name have the same limits. */
static bool names_tiers(const struct builder *builder, const struct rf_logged_value *logged)
{
	bool varies = false;

	for (size_t i = 0; i < builder->pending_limits->len; i++) {
		const char *name = logged_text(logged, i);
		bool is_exempt = i > RF_ANONYMOUS && ((const GPtrArray *)builder->pending_limits->pdata[i])->len == 0;

		if (!name || !g_ascii_isalpha(*name))
			return false;
		for (size_t other = 0; other < i && !is_exempt; other++) {
			bool same_name = g_ascii_strcasecmp(name, logged_text(logged, other)) == 0;
			if (same_name && i != RF_ANONYMOUS && !have_same_limits(builder, i, other) &&
			    (other != RF_ANONYMOUS || g_ascii_strcasecmp(name, logged_text(logged, RF_UNLISTED)) != 0))
				return false;
			varies |= !same_name && other != RF_ANONYMOUS && i != RF_ANONYMOUS;
		}
	}
	return varies;
}

static void find_tier_field(struct builder *builder)
{
	struct rf_exploration *exploration = builder->exploration;

	if (exploration->tier_attribute) {
		add_field(builder, "tier", exploration->tier_attribute);
		return;
	}
	for (size_t i = 0; i < exploration->logged_values->len && !builder->logged_tier; i++)
		builder->logged_tier = names_tiers(builder, exploration->logged_values->pdata[i])
					       ? exploration->logged_values->pdata[i]
					       : NULL;
	if (!builder->logged_tier)
		return;
	const char *name = builder->logged_tier->name, *anonymous = logged_text(builder->logged_tier, RF_ANONYMOUS);
	struct rf_import_field field = { "tier", name, rf_config_list(builder->config), name };
	g_array_append_val(exploration->import->fields, field);
	if (g_ascii_strcasecmp(anonymous, logged_text(builder->logged_tier, RF_UNLISTED)) != 0)
		exploration->import->anonymous_tier = anonymous;
}

/* The name that the log gives a class's tier; NULL if it gives none, so that any name will do. */
static const char *logged_tier_name(const struct builder *builder, size_t caller_class)
{
	return builder->logged_tier ? logged_text(builder->logged_tier, caller_class)
				    : rf_caller_class_at(builder->exploration, caller_class)->tier_value;
}

/* The index of the tier that the class can join, or the number of tiers. */
static size_t find_tier(const struct builder *builder, const GArray *tier_classes, size_t caller_class)
{
	const char *name = logged_tier_name(builder, caller_class);
	size_t tier = 0;

	while (tier < tier_classes->len &&
	       !(have_same_limits(builder, caller_class, g_array_index(tier_classes, size_t, tier)) &&
		 (!name || g_ascii_strcasecmp(name, rf_policy_tier_name(builder->policy, (int)tier)) == 0)))
		tier++;
	return tier;
}

static const char *new_tier_name(const struct builder *builder, GHashTable *taken, size_t caller_class)
{
	const char *name = logged_tier_name(builder, caller_class);

	if (name && !rf_policy_tier(builder->policy, name))
		return name;
	return rf_config_unique_name(builder->config, taken,
				     rf_caller_class_at(builder->exploration, caller_class)->label,
				     caller_class == RF_UNLISTED ? RF_DEFAULT_TIER : "listed");
}

/* The names that requests carry as their tier, which no other tier may take unless it has the same limits. */
static GHashTable *reserved_names(const struct builder *builder)
{
	GHashTable *taken = rf_config_table(builder->config);

	for (size_t i = 0; i < builder->pending_limits->len; i++) {
		const char *name = logged_tier_name(builder, i);
		if (name && (builder->logged_tier || !have_same_limits(builder, i, RF_UNLISTED)))
			g_hash_table_add(taken, (void *)name);
	}
	return taken;
}

/*
 * Adds a tier for each distinct set of limits, and for each name that the log has. Assigns or exempts the listed
 * callers. Returns the index of one caller class for each tier, the default tier first.
 */
static GArray *add_tiers(struct builder *builder)
{
	GArray *tier_classes = rf_config_keep(builder->config, g_array_new(false, false, sizeof(size_t)),
					      (GDestroyNotify)g_array_unref);
	GHashTable *taken = reserved_names(builder);

	for (size_t i = 0; i < builder->pending_limits->len; i++) {
		if (i == RF_ANONYMOUS && !builder->exploration->import->anonymous_tier)
			continue;
		const GPtrArray *names = rf_caller_class_at(builder->exploration, i)->names;
		const char *logged = logged_tier_name(builder, i);
		size_t tier = find_tier(builder, tier_classes, i);
		bool exempt = tier > 0 && names->len &&
			      ((const GPtrArray *)builder->pending_limits->pdata[i])->len == 0 &&
			      (!logged || (tier == tier_classes->len && rf_policy_tier(builder->policy, logged)));

		if (tier == tier_classes->len && !exempt) {
			rf_policy_add_tier(builder->policy, new_tier_name(builder, taken, i));
			g_array_append_val(tier_classes, i);
		}
		for (size_t n = 0; (tier > 0 || builder->exploration->tier_attribute) && n < names->len; n++) {
			if (exempt)
				rf_caller_list_add(&builder->policy->exempt, names->pdata[n], "");
			else
				rf_policy_assign(builder->policy, names->pdata[n],
						 rf_policy_tier_name(builder->policy, (int)tier));
		}
	}
	builder->policy->default_tier = g_strdup(rf_policy_tier_name(builder->policy, 0));
	return tier_classes;
}

/* A limit for each caller can pass over the tier of requests with no key, by its `missing`. */
static bool is_in_every_tier(const struct builder *builder, const GArray *tier_classes,
			     const struct pending_limit *pending)
{
	for (size_t tier = 0; tier < tier_classes->len; tier++) {
		size_t caller_class = g_array_index(tier_classes, size_t, tier);
		if (!find_pending(builder->pending_limits->pdata[caller_class], pending) &&
		    !(caller_class == RF_ANONYMOUS &&
		      counts_by(pending->applied, builder->exploration->caller_attribute)))
			return false;
	}
	return tier_classes->len > 1;
}

/*
 * Adds a caller class's limits to `limits`. Those that every tier has go to the policy's own list, so that they have
 * one set of counters, and the others to a tier's.
 */
static void add_limits(struct builder *builder, const GArray *tier_classes, size_t caller_class, GPtrArray *limits)
{
	const GPtrArray *pending_limits = builder->pending_limits->pdata[caller_class];

	for (size_t i = 0; i < pending_limits->len; i++)
		if (is_in_every_tier(builder, tier_classes, pending_limits->pdata[i]) ==
		    (limits == builder->policy->limits))
			add_limit(builder, limits, pending_limits->pdata[i]);
}

void rf_build_policy(struct rf_exploration *exploration)
{
	rf_config *config = exploration->config;
	struct builder builder = { exploration,
				   config,
				   exploration->import->policy,
				   rf_config_list(config),
				   rf_config_table(config),
				   rf_config_list(config),
				   rf_config_table(config) };

	const GPtrArray *route_classes = rf_build_routes(exploration);

	gather_pending_limits(&builder, route_classes);
	drop_unchecked_counters(&builder);
	drop_variants(&builder);
	if (exploration->caller_attribute)
		add_field(&builder, "caller", exploration->caller_attribute);
	if (((const struct rf_request_class *)route_classes->pdata[0])->listener ||
	    (exploration->import->request->host && rf_list_has(exploration->import->logged, RF_LISTENER) &&
	     g_str_equal(exploration->import->request->host, exploration->import->site->listener)))
		add_field(&builder, RF_LISTENER, RF_LISTENER);
	find_tier_field(&builder);
	if (exploration->caller_attribute && !exploration->import->anonymous_tier)
		merge_anonymous(&builder);
	const GArray *tier_classes = add_tiers(&builder);
	add_limits(&builder, tier_classes, RF_UNLISTED, builder.policy->limits);
	for (size_t tier = 0; tier < tier_classes->len; tier++)
		add_limits(&builder, tier_classes, g_array_index(tier_classes, size_t, tier),
			   ((rf_tier *)builder.policy->tiers->pdata[tier])->limits);
}
