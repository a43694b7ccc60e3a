/* Fills a block's columns row by row. Names wait in batches, and each batch is turned into dictionary ids at once. */
#include "log/read/block_builder.h"

#include "log/format/mesh.h"
#include "log/format/resource.h"
#include "log/format/signature.h"
#include "log/read/row_filter.h"
#include "log/text/models.h"

#define BATCH_ROWS RF_URL_BATCH_ROWS

struct rf_block_builder {
	rf_fields wanted, fields; /* `fields` are those of `wanted` that the current parser can fill */
	rf_names *const *names;
	const struct rf_parser *parser;
	bool is_json, only_posts_are_opaque;
	struct rf_block *storage, block;
	size_t rows, named_rows; /* rows from `named_rows` on have no ids yet: their names wait in `texts` */
	struct rf_str texts[RF_FIELD_COUNT][BATCH_ROWS];
	struct rf_url urls[BATCH_ROWS];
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
	builder->only_posts_are_opaque = !parser->calls_models && !parser->mapping.rules[RF_ROLE_CALL_ID].count;
	builder->is_json = parser->format->kind == RF_FORMAT_JSON;
	builder->fields = builder->wanted & present;
	for (enum rf_field field = 0; field < RF_FIELD_COUNT; field++)
		builder->block.column[field] =
			builder->fields & RF_FIELD_BIT(field) ? builder->storage->column[field] : NULL;
}

static inline void put_name(rf_block_builder *builder, enum rf_field field, struct rf_str name)
{
	builder->texts[field][builder->rows - builder->named_rows] = rf_as_name(name);
}

static void put_role(rf_block_builder *builder, enum rf_field field, enum rf_role role, struct rf_split *split)
{
	if (!(builder->fields & RF_FIELD_BIT(field)))
		return;
	const struct rf_term *term;
	struct rf_str name = rf_role(builder->parser, role, split, &term);
	if (name.len && (term->secret || rf_is_credential(name)))
		name = rf_mask(builder->masker, RF_MASK_ALWAYS, name, &split->arena);
	else if (name.len && builder->parser->options->masked)
		name = rf_mask(builder->masker, rf_masking_of(field, term->holds_keys), rf_as_name(name),
			       &split->arena);
	put_name(builder, field, name);
}

/*
 * A proxy that falls back logs the failed call and then the one that served, which are paired as a mesh's two lines
 * are. The id may be that of a whole session, so the rule's other field, the size of the body, must be equal too.
 */
static uint32_t fallback_call(const struct rf_parser *parser, const struct rf_request *request, struct rf_split *split)
{
	const struct rf_field_rule *rule = &parser->mapping.rules[RF_ROLE_REQUEST_ID];
	bool has_failed = request->status >= 400;
	if (!split->values[rule->terms[0].field].len || request->status == 0)
		return 0;
	uint32_t hash = rf_short_hash(request->caller, 0);
	for (unsigned i = 0; i < rule->count; i++)
		if (split->values[rule->terms[i].field].len)
			hash = rf_short_hash(split->values[rule->terms[i].field], hash);
	return (hash & ~RF_MESH_FLAGS) | RF_MESH_HAS_ID | (has_failed ? RF_MESH_FAILED : RF_MESH_INBOUND);
}

__attribute__((noinline)) static void put_mesh(rf_block_builder *builder, const struct rf_request *request,
					       struct rf_split *split)
{
	const struct rf_parser *parser = builder->parser;
	if (parser->format->fields[RF_ROLE_REQUEST_ID] && !parser->mapping.rules[RF_ROLE_CLUSTER].count) {
		builder->block.mesh[builder->rows] = fallback_call(parser, request, split);
		return;
	}
	struct rf_url url = rf_url_of(parser, split);
	builder->block.mesh[builder->rows] =
		rf_mesh_call(rf_role_value(parser, RF_ROLE_CLUSTER, split),
			     rf_role_value(parser, RF_ROLE_REQUEST_ID, split), rf_call_hash(&url), request->status,
			     parser->format->refusal_rule && request->logged == RF_LOGGED_REFUSED);
}

static inline void put_signature(rf_block_builder *builder, const struct rf_request *request, struct rf_split *split)
{
	rf_byte_sums sums = rf_sum_line(request->text.line, request->stamp_text, builder->is_json);
	builder->block.signature[builder->rows] =
		rf_signature(sums, request->text.replica, rf_logged_url(builder->parser, split));
}

__attribute__((noinline)) static uint32_t call_hash_with_body(const struct rf_parser *parser, const struct rf_url *url,
							      struct rf_split *split)
{
	struct rf_str id = rf_role_value(parser, RF_ROLE_CALL_ID, split);
	if (id.len)
		return rf_short_hash(id, rf_call_hash(url));
	struct rf_url_parts parts = rf_split_url(url);
	return rf_is_opaque_call(parts.method, parts.path, parser->calls_models) ? RF_OPAQUE_CALL : rf_call_hash(url);
}

static inline uint32_t call_hash_of(const rf_block_builder *builder, const struct rf_url *url, struct rf_split *split)
{
	struct rf_str start = url->method.len ? url->method : url->line;
	return builder->only_posts_are_opaque && start.len && *start.ptr != 'P'
		       ? rf_call_hash(url)
		       : call_hash_with_body(builder->parser, url, split);
}

static inline void put_url(rf_block_builder *builder, struct rf_split *split)
{
	struct rf_url url = rf_url_of(builder->parser, split);
	if (builder->fields & RF_WITH(CALL))
		builder->block.call_hash[builder->rows] = call_hash_of(builder, &url, split);
	if (builder->fields & RF_WITH(RESOURCE)) {
		struct rf_url_parts parts = rf_split_url(&url);
		builder->block.resource[builder->rows] =
			rf_resource_of_method(parts.method) + rf_resource_of_path(parts.path);
	}
	if (builder->fields & RF_NAMED_URL_FIELDS)
		builder->urls[builder->rows - builder->named_rows] = url;
}

static void put_others(rf_block_builder *builder, const struct rf_request *request, struct rf_split *split)
{
	const struct rf_parser *parser = builder->parser;
	if (builder->fields & RF_WITH(ADDRESS)) {
		struct rf_str address = rf_role_address(parser, split);
		put_name(builder, RF_FIELD_ADDRESS,
			 parser->options->masked ? rf_mask(builder->masker, RF_MASK_ALWAYS, address, &split->arena)
						 : address);
	}
	int64_t *retry_after_us = builder->block.retry_after_us;
	if (retry_after_us && !rf_role_number(parser, RF_ROLE_RETRY_AFTER, split, &retry_after_us[builder->rows]))
		retry_after_us[builder->rows] = RF_ABSENT;
	if (builder->fields & RF_WITH(HOST))
		put_name(builder, RF_FIELD_HOST, rf_role_host(parser, split));
	put_role(builder, RF_FIELD_TIER, RF_ROLE_TIER, split);
	put_role(builder, RF_FIELD_ORG, RF_ROLE_ORG, split);
	put_role(builder, RF_FIELD_MODEL, RF_ROLE_MODEL, split);
	put_role(builder, RF_FIELD_AGENT, RF_ROLE_AGENT, split);
	if (parser->mapping.rules[RF_ROLE_REPLICA].count)
		put_role(builder, RF_FIELD_REPLICA, RF_ROLE_REPLICA, split);
	else
		put_name(builder, RF_FIELD_REPLICA,
			 parser->options->masked
				 ? rf_mask(builder->masker, RF_MASK_SECRET, request->text.replica, &split->arena)
				 : request->text.replica);
	RF_EACH_FIELD (field, builder->fields & RF_ALL_AMOUNTS)
		builder->block.amounts[field - RF_FIELD_AMOUNT][builder->rows] =
			request->amounts[field - RF_FIELD_AMOUNT];
	for (unsigned i = 0; builder->fields >> (RF_FIELD_CUSTOM + i); i++)
		put_role(builder, RF_FIELD_CUSTOM + i, RF_ROLE_CUSTOM + i, split);
}

static void add_identity_sample(rf_block_builder *builder, const struct rf_request *request, struct rf_split *split)
{
	const struct rf_parser *parser = builder->parser;
	struct rf_identity identity = { request->caller, rf_role_address(parser, split),
					rf_role_value(parser, RF_ROLE_AGENT, split),
					rf_role_value(parser, RF_ROLE_USER, split) };
	builder->identity_samples[builder->identity_sample_count++] = rf_identity_sample_of(builder->rows, &identity);
}

static void add_waiting_names(rf_block_builder *builder, struct rf_split *split)
{
	if (builder->fields & RF_NAMED_URL_FIELDS)
		rf_name_urls(builder->namer, builder->urls, builder->rows - builder->named_rows,
			     builder->parser->options->masked, &builder->block, builder->named_rows);
	RF_EACH_FIELD (field, builder->fields & ~RF_NAMED_URL_FIELDS)
		if (rf_field_is_named(field))
			rf_names_add_all(builder->names[field], builder->texts[field],
					 builder->rows - builder->named_rows,
					 (uint32_t *)builder->block.column[field] + builder->named_rows);
	if (builder->row_filter)
		rf_row_filter_flag(builder->row_filter, &builder->block, builder->named_rows,
				   builder->rows - builder->named_rows);
	builder->named_rows = builder->rows;
	rf_arena_reset(&split->arena);
}

__attribute__((flatten)) bool rf_block_builder_add(rf_block_builder *builder, const struct rf_request *request,
						   struct rf_split *split, bool identity_sample)
{
	const rf_fields url_fields = RF_WITH(METHOD) | RF_URL_FIELDS;
	const rf_fields request_fields = RF_WITH(ARRIVAL) | RF_WITH(CALLER) | RF_WITH(LOGGED) | RF_WITH(STATUS) |
					 RF_WITH(DURATION) | RF_WITH(COST) | RF_WITH(SIGNATURE) | RF_WITH(MESH) |
					 RF_WITH(EXCLUDED);
	struct rf_block *block = &builder->block;
	size_t row = builder->rows;
	bool hidden = request->caller_is_secret || builder->parser->options->masked;
	put_name(builder, RF_FIELD_CALLER,
		 G_UNLIKELY(hidden) ? rf_mask(builder->masker, RF_MASK_ALWAYS, request->caller, &split->arena)
				    : request->caller);
	block->arrival_us[row] = request->arrival_us;
	if (block->logged)
		block->logged[row] = request->logged;
	if (block->status)
		block->status[row] = request->status;
	if (block->duration_us)
		block->duration_us[row] = request->duration_us;
	if (block->cost)
		block->cost[row] = request->cost;
	if (block->signature)
		put_signature(builder, request, split);
	if (block->mesh)
		put_mesh(builder, request, split);
	if (builder->fields & url_fields)
		put_url(builder, split);
	if (builder->fields & ~(request_fields | url_fields))
		put_others(builder, request, split);
	if (builder->row_filter)
		rf_row_filter_add(builder->row_filter, row - builder->named_rows, builder->parser, request, split);
	if (identity_sample)
		add_identity_sample(builder, request, split);
	if (++builder->rows - builder->named_rows == BATCH_ROWS)
		add_waiting_names(builder, split);
	return builder->rows == RF_BLOCK_ROWS;
}

const struct rf_block *rf_block_builder_take(rf_block_builder *builder, struct rf_split *split,
					     struct rf_identity_samples *identity_samples)
{
	add_waiting_names(builder, split);
	builder->block.count = builder->rows;
	*identity_samples = (struct rf_identity_samples){ builder->identity_samples, builder->identity_sample_count };
	builder->rows = builder->named_rows = builder->identity_sample_count = 0;
	return &builder->block;
}
