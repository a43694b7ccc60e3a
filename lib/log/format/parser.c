/* Gives the value of a role in a record that has been split into fields. */
#include "log/format/parser.h"

#include "log/text/address.h"
#include "log/text/path.h"
#include "secret/secret.h"

void rf_parser_free(struct rf_parser *parser)
{
	if (!parser)
		return;
	rf_layout_unref(parser->layout);
	g_free(parser->header);
	g_free(parser);
}

size_t rf_parser_needed(const struct rf_parser *parser, rf_fields fields)
{
	fields |= RF_WITH(ARRIVAL) | RF_WITH(CALLER) | RF_WITH(ADDRESS) | RF_WITH(LOGGED) | RF_WITH(DURATION) |
		  RF_WITH(COST) | RF_ALL_AMOUNTS;
	if (fields & (RF_WITH(SIGNATURE) | RF_WITH(MESH)))
		fields |= RF_WITH(CALL);
	size_t needed = 0;
	for (enum rf_role role = 0; role < RF_ROLE_COUNT; role++) {
		const struct rf_field_rule *rule = &parser->mapping.rules[role];
		for (unsigned i = 0; i < rule->count && (fields == RF_ALL_FIELDS || rf_role_fields(role) & fields); i++)
			if (rule->terms[i].field != RF_NO_FIELD)
				needed = MAX(needed, rule->terms[i].field + 1U);
	}
	return needed;
}

static struct rf_str joined(struct rf_str left, struct rf_str right, struct rf_arena *arena)
{
	char *text = rf_arena_take(arena, left.len + 1 + right.len);
	*(char *)mempcpy(text, left.ptr, left.len) = ' ';
	memcpy(text + left.len + 1, right.ptr, right.len);
	return (struct rf_str){ text, left.len + 1 + right.len };
}

struct rf_str rf_role_text(const struct rf_parser *parser, enum rf_role role, struct rf_split *split,
			   const struct rf_term **chosen)
{
	const struct rf_field_rule *rule = &parser->mapping.rules[role];
	struct rf_str text = { 0 };
	*chosen = rule->terms;
	for (const struct rf_term *term = rule->terms; term < rule->terms + rule->count; term++) {
		struct rf_str value = split->values[term->field];
		if (text.len && !term->joins)
			break;
		if (rf_is_blank(value))
			continue;
		if (text.len == 0 || term->secret)
			*chosen = term;
		/* Once joined, it would no longer look secret. */
		if (text.len && !term->secret && rf_is_credential(value))
			value = rf_arena_copy(&split->arena, rf_str_of(rf_fingerprint(value).text));
		text = text.len ? joined(text, value, &split->arena) : value;
	}
	return text;
}

struct rf_str rf_role_address(const struct rf_parser *parser, struct rf_split *split)
{
	return rf_client_address(rf_role_value(parser, RF_ROLE_ADDRESS, split), parser->format->address_has_port,
				 rf_role_value(parser, RF_ROLE_FORWARDED, split), parser->options->trusted,
				 &split->arena);
}

struct rf_str rf_role_host(const struct rf_parser *parser, struct rf_split *split)
{
	const struct rf_field_rule *rule = &parser->mapping.rules[RF_ROLE_HOST];
	for (const struct rf_term *term = rule->terms; term < rule->terms + rule->count; term++) {
		struct rf_str host = split->values[term->field];
		if (rf_is_blank(host))
			continue;
		if (rf_find_either(host.ptr, rf_end(host), '/', ' ') < rf_end(host))
			host = rf_url_host(host);
		if (host.len)
			return rf_host_name(host, &split->arena);
	}
	return (struct rf_str){ 0 };
}

bool rf_parser_has_host(const struct rf_parser *parser)
{
	return parser->mapping.rules[RF_ROLE_HOST].count > 0;
}

bool rf_role_number(const struct rf_parser *parser, enum rf_role role, const struct rf_split *split, int64_t *sum)
{
	const struct rf_field_rule *rule = &parser->mapping.rules[role];
	*sum = RF_ABSENT;
	for (const struct rf_term *term = rule->terms; term < rule->terms + rule->count; term++) {
		struct rf_str value = split->values[term->field];
		int64_t part;
		if (*sum != RF_ABSENT && !term->joins)
			break;
		if (rf_is_blank(value))
			continue;
		bool read = role == RF_ROLE_COST
				    ? rf_read_cost(value, parser->stamps.decimal_mark, &part)
				    : rf_read_duration(value, term->unit, parser->stamps.decimal_mark, &part);
		if (!read && !rf_is_missing_number(value))
			return false;
		if (read && part != RF_ABSENT)
			*sum = MAX(*sum, 0) + part;
	}
	return true;
}
