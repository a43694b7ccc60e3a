/* Describes the limits that a log's rate limit headers state. */
#include "present/calibrate/internal.h"
#include "result/table_builder.h"

static const char *const finding_names[] = {
	[RF_HEADER_CONFIRMED] = "confirmed",	   [RF_HEADER_UNCONFIRMED] = "unconfirmed",
	[RF_HEADER_CONTRADICTED] = "contradicted", [RF_HEADER_VARIES] = "varies",
	[RF_HEADER_NO_PERIOD] = "no-period",	   [RF_HEADER_NO_TOKENS] = "no-tokens",
};

static void say_finding(const struct rf_header_limit *header, rf_node *page)
{
	const char *name = header->header;
	struct rf_words size = rf_count_words(header->most);
	switch (header->finding) {
	case RF_HEADER_CONFIRMED:
		break;
	case RF_HEADER_UNCONFIRMED:
		rf_say(page, RF_CAUTION, "%s gives only a size. Log what remains too, to find how it counts.", name);
		break;
	case RF_HEADER_CONTRADICTED:
		rf_say(page, RF_CAUTION,
		       "Under %s, the logged calls account for what remains on only %s of the lines. Other traffic may "
		       "share the limit, or it counts in another way.",
		       name, rf_share_words(header->matching, header->compared).text);
		break;
	case RF_HEADER_VARIES:
		rf_say(page, RF_CAUTION,
		       "%s varies from %s to %s, so it gives no limit. Choose one model or caller with --where, or one "
		       "time with --since.",
		       name, rf_count_words(header->least).text, size.text);
		break;
	case RF_HEADER_NO_PERIOD:
		rf_say(page, RF_CAUTION, "%s is %s, but nothing gives its period. Log the reset header too.", name,
		       size.text);
		break;
	case RF_HEADER_NO_TOKENS:
		rf_say(page, RF_CAUTION,
		       "%s is %s, but the log lacks those tokens. Map them with --field prompt_tokens=NAME --field "
		       "completion_tokens=NAME.",
		       name, size.text);
		break;
	}
}

void rf_describe_headers(const rf_calibration *calibration, rf_node *page)
{
	const rf_header_limits *headers = calibration->headers;
	rf_table_builder *table = rf_table_builder_new();
	for (guint i = 0; i < headers->limits->len; i++) {
		const struct rf_header_limit *header = rf_header_limit_at(headers, i);
		bool has_size = header->finding != RF_HEADER_VARIES, is_compared = has_size && calibration->given;
		bool is_in_policy = is_compared && rf_header_limit_is_in(header, calibration->given);
		if (is_compared && !is_in_policy)
			rf_say(page, RF_BAD, "%s is %s, and the policy has no such limit.", header->header,
			       rf_count_words(header->most).text);
		say_finding(header, page);
		rf_table_builder_put(table, "header", "Header", rf_text(header->header));
		rf_table_builder_put(table, "value", "Value", rf_count_or_null(has_size ? header->most : RF_ABSENT));
		rf_table_builder_put(
			table, "limit", calibration->given ? "Limit" : NULL,
			rf_text(header->limit ? rf_keep(page, rf_limit_spec(header->limit), g_free) : NULL));
		rf_table_builder_put(table, "finding", NULL, rf_text(finding_names[header->finding]));
		rf_table_builder_put(table, "remaining_agreement", "Remaining agrees",
				     header->compared ? rf_share_of(header->matching, header->compared)
						      : rf_null(NULL));
		rf_table_builder_put(table, "in_policy", NULL, is_compared ? rf_flag(is_in_policy) : rf_null(NULL));
		rf_table_builder_end_row(table);
	}
	rf_add_built_table(page, "headers", headers->limits->len ? "Rate limit headers" : NULL, table);
}
