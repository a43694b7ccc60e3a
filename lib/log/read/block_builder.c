/* Adds a batch's requests to a block, one column at a time. */
#include "log/read/block_builder.h"

#include "log/format/mesh.h"
#include "log/format/signature.h"
#include "log/read/row_filter.h"
#include "log/request/resource.h"
#include "log/text/models.h"

#define RECENT_VALUES 32

struct rf_block_builder {
	rf_fields wanted, fields; /* `fields` are those of `wanted` that the current parser can fill */
	rf_names *const *names;
	const struct rf_parser *parser;
	bool is_json, only_posts_are_opaque;
	struct rf_block *storage, block; /* the block's count is of the rows before those being added */
	rf_url_namer *namer; /* NULL if no column needs it */
	struct rf_identity_sample identity_samples[RF_BLOCK_ROWS];
	size_t identity_sample_count;
	rf_masker *masker;
	rf_row_filter *row_filter; /* NULL if every request is kept */
};

rf_block_builder *rf_block_builder_new(rf_fields wanted, rf_names *const *names, rf_filter *filter)
{
	rf_block_builder *builder = g_new0(rf_block_builder, 1);
	builder->wanted = wanted | RF_WITH(ARRIVAL) | RF_WITH(CALLER) | RF_WITH(DURATION);
	builder->row_filter = rf_row_filter_new(filter);
	if (builder->row_filter)
		builder->wanted |= RF_WITH(EXCLUDED) | (filter->fields & (RF_WITH(STATUS) | RF_WITH(LOGGED)));
	builder->names = names;
	builder->masker = rf_masker_new();
	builder->namer = wanted & RF_NAMED_URL_FIELDS ? rf_url_namer_new(wanted, names, builder->masker) : NULL;
	builder->storage = rf_block_new(builder->wanted, RF_BLOCK_ROWS);
	return builder;
}

void rf_block_builder_free(rf_block_builder *builder)
{
	g_free(builder->storage);
	rf_masker_free(builder->masker);
	rf_row_filter_free(builder->row_filter);
	rf_url_namer_free(builder->namer);
	g_free(builder);
}

void rf_block_builder_start(rf_block_builder *builder, const struct rf_parser *parser)
{
	rf_fields present = RF_WITH(CALLER) | RF_WITH(SIGNATURE) | (parser->wrapper_count ? RF_WITH(REPLICA) : 0);
	for (enum rf_role role = 0; role < RF_ROLE_COUNT; role++)
		present |= parser->mapping.rules[role].count ? rf_role_fields(role) : 0;
	present |= rf_parser_has_host(parser) ? RF_WITH(HOST) : 0;
	present |= builder->row_filter ? RF_WITH(EXCLUDED) : 0;
	present |= parser->calls_models ? RF_WITH(CALL) : 0;
	builder->parser = parser;
	builder->block.count = 0;
	builder->only_posts_are_opaque = !parser->calls_models && !parser->mapping.rules[RF_ROLE_CALL_ID].count;
	builder->is_json = parser->format->kind == RF_FORMAT_JSON;
	builder->fields = builder->wanted & present;
	for (enum rf_field field = 0; field < RF_FIELD_COUNT; field++)
		builder->block.column[field] =
			builder->fields & RF_FIELD_BIT(field) ? builder->storage->column[field] : NULL;
}

/* Copies one member of the requests into its column, if the block has that. */
#define PUT_MEMBER(block, column, rows, member)                                                                      \
	do {                                                                                                         \
		__typeof__((block)->column) restrict to = (block)->column ? (block)->column + (block)->count : NULL; \
		for (size_t i = 0; to && i < (rows).count; i++)                                                      \
			to[i] = (rows).requests[i]->member;                                                          \
	} while (0)

static void put_numbers(rf_block_builder *builder, struct rf_chosen_requests rows)
{
	const struct rf_block *block = &builder->block;
	PUT_MEMBER(block, arrival_us, rows, arrival_us);
	PUT_MEMBER(block, logged, rows, logged);
	PUT_MEMBER(block, status, rows, status);
	PUT_MEMBER(block, duration_us, rows, duration_us);
	PUT_MEMBER(block, cost, rows, cost);
	RF_EACH_FIELD (field, builder->fields & RF_ALL_AMOUNTS)
		for (size_t i = 0, index = field - RF_FIELD_AMOUNT; i < rows.count; i++)
			block->amounts[index][block->count + i] =
				rows.batch->amounts[index][rows.requests[i] - rows.batch->requests];
	for (size_t i = 0; block->retry_after_us && i < rows.count; i++) {
		int64_t *retry_after_us = &block->retry_after_us[block->count + i];
		if (!rf_role_number(builder->parser, RF_ROLE_RETRY_AFTER, rf_split_of(rows.batch, rows.requests[i]),
				    retry_after_us))
			*retry_after_us = RF_ABSENT;
	}
}

/* The text of any named column but the caller's, the address and the URL's, masked as it has to be. */
static struct rf_str name_of(rf_block_builder *builder, enum rf_field field, enum rf_role role,
			     const struct rf_request *request, struct rf_split *split)
{
	const struct rf_parser *parser = builder->parser;
	bool masked = parser->options->masked;
	if (field == RF_FIELD_HOST)
		return rf_role_host(parser, split);
	if (field == RF_FIELD_REPLICA && !parser->mapping.rules[role].count)
		return masked ? rf_mask(builder->masker, RF_MASK_SECRET, request->text.replica, &split->arena)
			      : request->text.replica;
	const struct rf_term *term;
	struct rf_str name = rf_role(parser, role, split, &term);
	if (name.len && (term->secret || rf_is_credential(name)))
		return rf_mask(builder->masker, RF_MASK_ALWAYS, name, &split->arena);
	if (name.len && masked)
		return rf_mask(builder->masker, rf_masking_of(field, term->holds_keys), rf_as_name(name),
			       &split->arena);
	return name;
}

static void put_callers(rf_block_builder *builder, struct rf_chosen_requests rows)
{
	struct rf_str names[RF_BATCH_RECORDS];
	const bool masked = builder->parser->options->masked;
	for (size_t i = 0; i < rows.count; i++) {
		const struct rf_request *request = rows.requests[i];
		names[i] =
			G_UNLIKELY(masked | request->caller_is_secret)
				? rf_mask(builder->masker, RF_MASK_ALWAYS, request->caller, &rows.batch->split->arena)
				: request->caller;
	}
	rf_names_add_all(builder->names[RF_FIELD_CALLER], names, rows.count,
			 builder->block.callers + builder->block.count);
}

static void put_addresses(rf_block_builder *builder, struct rf_chosen_requests rows)
{
	struct rf_str names[RF_BATCH_RECORDS];
	const bool masked = builder->parser->options->masked;
	for (size_t i = 0; i < rows.count; i++) {
		struct rf_split *split = rf_split_of(rows.batch, rows.requests[i]);
		struct rf_str address = rf_role_address(builder->parser, split);
		names[i] =
			rf_as_name(masked ? rf_mask(builder->masker, RF_MASK_ALWAYS, address, &split->arena) : address);
	}
	rf_names_add_all(builder->names[RF_FIELD_ADDRESS], names, rows.count,
			 builder->block.address + builder->block.count);
}

/* Whether the role's first field gives the name by itself. A URL may have no host, and then a later field counts. */
static bool decides_name(enum rf_field field, struct rf_picker picker, struct rf_str value)
{
	return rf_picks_as_it_stands(picker, value) &&
	       (field != RF_FIELD_HOST || rf_find_either(value.ptr, rf_end(value), '/', ' ') == rf_end(value));
}

/* A batch has few hosts, tiers or agents, so a row that repeats a recent one takes its name with no lookup. */
static void put_named_column(rf_block_builder *builder, enum rf_field field, struct rf_chosen_requests rows)
{
	const struct rf_picker picker = rf_picker_of(rows.batch, rf_role_of_field(field));
	struct rf_str names[RF_BATCH_RECORDS], recent[RECENT_VALUES] = { 0 };
	uint8_t name_of_row[RF_BATCH_RECORDS], name_of_recent[RECENT_VALUES], count = 0;
	for (size_t i = 0; i < rows.count; i++) {
		const struct rf_request *request = rows.requests[i];
		struct rf_str value = request->values[picker.field];
		size_t slot =
			value.len ? (value.len * 5 + (uint8_t)value.ptr[0] + (uint8_t)rf_end(value)[-1]) % RECENT_VALUES
				  : 0;
		if (value.len && value.len == recent[slot].len &&
		    rf_padded_equal(value.ptr, recent[slot].ptr, value.len)) {
			name_of_row[i] = name_of_recent[slot];
			continue;
		}
		if (decides_name(field, picker, value)) {
			recent[slot] = value;
			name_of_recent[slot] = count;
		}
		name_of_row[i] = count;
		names[count++] =
			rf_as_name(name_of(builder, field, picker.role, request, rf_split_of(rows.batch, request)));
	}
	uint32_t ids[RF_BATCH_RECORDS], *column = (uint32_t *)builder->block.column[field] + builder->block.count;
	rf_names_add_all(builder->names[field], names, count, ids);
	for (size_t i = 0; i < rows.count; i++)
		column[i] = ids[name_of_row[i]];
}

__attribute__((flatten, noinline)) static void put_signatures(rf_block_builder *builder, struct rf_chosen_requests rows)
{
	uint8_t *restrict signatures = builder->block.signature + builder->block.count;
	const size_t url_field = builder->parser->url_field;
	const bool is_json = builder->is_json;
	for (size_t i = 0; i < rows.count; i++) {
		const struct rf_request *request = rows.requests[i];
		signatures[i] = rf_signature(
			rf_sum_line(request->text.line, request->stamp_text, is_json), request->text.replica,
			url_field == RF_NO_FIELD ? (struct rf_str){ 0 } : request->values[url_field]);
	}
}

/*
 * A proxy that falls back logs the failed call and then the one that served, which are paired as a mesh's two lines
 * are. The id may be that of a whole session, so the rule's other field, the size of the body, must be equal too.
 */
static uint32_t fallback_call(const struct rf_parser *parser, const struct rf_request *request)
{
	const struct rf_field_rule *rule = &parser->mapping.rules[RF_ROLE_REQUEST_ID];
	bool has_failed = request->status >= 400;
	if (!request->values[rule->terms[0].field].len || request->status == 0)
		return 0;
	uint32_t hash = rf_short_hash(request->caller, 0);
	for (unsigned i = 0; i < rule->count; i++)
		if (request->values[rule->terms[i].field].len)
			hash = rf_short_hash(request->values[rule->terms[i].field], hash);
	return (hash & ~RF_MESH_FLAGS) | RF_MESH_HAS_ID | (has_failed ? RF_MESH_FAILED : RF_MESH_INBOUND);
}

static uint32_t mesh_call(const struct rf_batch *batch, const struct rf_request *request, const struct rf_url *url)
{
	const struct rf_parser *parser = batch->parser;
	if (parser->format->fields[RF_ROLE_REQUEST_ID] && !parser->mapping.rules[RF_ROLE_CLUSTER].count)
		return fallback_call(parser, request);
	struct rf_split *split = rf_split_of(batch, request);
	return rf_mesh_call(rf_role_value(parser, RF_ROLE_CLUSTER, split),
			    rf_role_value(parser, RF_ROLE_REQUEST_ID, split), rf_call_hash(url), request->status,
			    parser->format->refusal_rule && request->logged == RF_LOGGED_REFUSED);
}

__attribute__((noinline)) static uint32_t call_hash_with_body(const struct rf_parser *parser, const struct rf_url *url,
							      uint32_t url_hash, struct rf_split *split)
{
	struct rf_str id = rf_role_value(parser, RF_ROLE_CALL_ID, split);
	if (id.len)
		return rf_short_hash(id, url_hash);
	struct rf_url_parts parts = rf_split_url(url);
	return rf_is_opaque_call(parts.method, parts.path, parser->calls_models) ? RF_OPAQUE_CALL : url_hash;
}

__attribute__((flatten)) static void put_calls(rf_block_builder *builder, struct rf_chosen_requests rows,
					       const struct rf_url *urls)
{
	uint32_t *restrict hashes = builder->block.call_hash + builder->block.count;
	/* They are noted for a second loop, since a branch by method is hard to predict. */
	rf_record_set may_have_body = 0;
	for (size_t i = 0; i < rows.count; i++) {
		struct rf_str start = urls[i].method.len ? urls[i].method : urls[i].line;
		may_have_body |= (rf_record_set)(!start.len || *start.ptr == 'P') << i;
		hashes[i] = rf_call_hash(&urls[i]);
	}
	RF_EACH_RECORD (i, builder->only_posts_are_opaque ? may_have_body : rf_first_records(rows.count))
		hashes[i] = call_hash_with_body(builder->parser, &urls[i], hashes[i],
						rf_split_of(rows.batch, rows.requests[i]));
}

static void put_urls(rf_block_builder *builder, struct rf_chosen_requests rows)
{
	struct rf_block *block = &builder->block;
	struct rf_url urls[RF_BATCH_RECORDS];
	rf_pick_urls(rows, urls);
	for (size_t i = 0; block->mesh && i < rows.count; i++)
		block->mesh[block->count + i] = mesh_call(rows.batch, rows.requests[i], &urls[i]);
	if (block->call_hash)
		put_calls(builder, rows, urls);
	for (size_t i = 0; block->resource && i < rows.count; i++) {
		struct rf_url_parts parts = rf_split_url(&urls[i]);
		block->resource[block->count + i] =
			rf_resource_of_method(parts.method) + rf_resource_of_path(parts.path);
	}
	if (builder->fields & RF_NAMED_URL_FIELDS)
		rf_name_urls(builder->namer, urls, rows.count, builder->parser->options->masked, block, block->count);
}

static void put_identity_samples(rf_block_builder *builder, struct rf_chosen_requests rows)
{
	const struct rf_parser *parser = builder->parser;
	for (size_t i = 0; i < rows.count; i++) {
		if (G_LIKELY(!rows.requests[i]->is_identity_sample))
			continue;
		struct rf_split *split = rf_split_of(rows.batch, rows.requests[i]);
		struct rf_identity identity = { rows.requests[i]->caller, rf_role_address(parser, split),
						rf_role_value(parser, RF_ROLE_AGENT, split),
						rf_role_value(parser, RF_ROLE_USER, split) };
		builder->identity_samples[builder->identity_sample_count++] =
			rf_identity_sample_of(builder->block.count + i, &identity);
	}
}

size_t rf_block_builder_room(const rf_block_builder *builder)
{
	return RF_BLOCK_ROWS - builder->block.count;
}

void rf_block_builder_add(rf_block_builder *builder, struct rf_chosen_requests rows)
{
	put_numbers(builder, rows);
	put_callers(builder, rows);
	if (builder->block.address)
		put_addresses(builder, rows);
	RF_EACH_FIELD (field, builder->fields & ~(RF_NAMED_URL_FIELDS | RF_WITH(CALLER) | RF_WITH(ADDRESS)))
		if (rf_field_is_named(field))
			put_named_column(builder, field, rows);
	if (builder->block.signature)
		put_signatures(builder, rows);
	if (builder->fields & (RF_WITH(METHOD) | RF_WITH(MESH) | RF_URL_FIELDS))
		put_urls(builder, rows);
	if (builder->row_filter)
		rf_row_filter_flag(builder->row_filter, rows, &builder->block);
	if (rows.batch->identity_samples)
		put_identity_samples(builder, rows);
	builder->block.count += rows.count;
}

struct rf_block rf_block_builder_take(rf_block_builder *builder, struct rf_identity_samples *identity_samples)
{
	struct rf_block block = builder->block;
	*identity_samples = (struct rf_identity_samples){ builder->identity_samples, builder->identity_sample_count };
	builder->block.count = builder->identity_sample_count = 0;
	return block;
}
