/* Observes a replay and writes a line of CSV for each attempt, for `simulate --decisions`. */
#include "cli/decisions.h"

#include "render/render.h"

static struct rf_value name_in(const struct rf_decisions *decisions, const struct rf_decision *decision,
			       enum rf_field field)
{
	const uint32_t *ids = decision->block->column[field];
	return rf_text(ids ? rf_names_text(rf_trace_names(decisions->trace, field), ids[decision->row]) : NULL);
}

static struct rf_value retry_after(const struct rf_decision *decision)
{
	bool has_header = decision->retry_after_us != RF_ABSENT && decision->retry_after_us != RF_NEVER;
	return has_header ? rf_count(decision->retry_after_us / RF_SECOND_US) : rf_null(NULL);
}

#define HEADER                                                                                                         \
	"time,caller,tier,method,path,verdict,limit,remaining,retry_after_s,delay_s,attempt,provider,candidate,layer," \
	"status\n"

static void write_decision(const struct rf_visit *visit, const struct rf_decision *decision)
{
	const struct rf_decisions *decisions = visit->context;
	const struct rf_candidate *candidate = &decisions->candidates[decision->candidate];
	const struct rf_value cells[] = {
		rf_time(decision->time_us),
		rf_caller(rf_trace_caller(decisions->trace, decision->caller)),
		rf_text(rf_policy_tier_name(candidate->policy, decision->tier)),
		name_in(decisions, decision, RF_FIELD_METHOD),
		name_in(decisions, decision, RF_FIELD_PATH),
		rf_text(decision->failed		  ? "failed"
			: decision->delay_us == RF_ABSENT ? "refused"
			: decision->delay_us > 0	  ? "delayed"
							  : "admitted"),
		rf_text(decision->label),
		rf_decimal_or_null(decision->remaining, decision->decimals),
		retry_after(decision),
		rf_duration(decision->delay_us),
		rf_count(decision->attempt),
		rf_text(decision->provider),
		rf_text(candidate->name),
		rf_text(rf_layer_names[decision->layer]),
		decision->status ? rf_count(decision->status) : rf_null(NULL),
	};
	g_string_truncate(decisions->line, 0);
	for (size_t i = 0; i < G_N_ELEMENTS(cells); i++) {
		rf_append_csv_field(decisions->line, cells[i]);
		g_string_append_c(decisions->line, i + 1 < G_N_ELEMENTS(cells) ? ',' : '\n');
	}
	fwrite(decisions->line->str, 1, decisions->line->len, decisions->file);
}

struct rf_observer rf_decisions_begin(const struct rf_decisions *decisions)
{
	fputs(HEADER, decisions->file);
	return (struct rf_observer){ write_decision, decisions, .wants_headers = true, .wants_calls = true,
				     .in_time_order = true };
}
