/* Applies --where and --exclude to an input, and counts what they leave out. */
#pragma once

#include "input/input.h"
#include "match/filter.h"

/* Only int64s, so that the counts of several processes are added up. None of them counts a duplicate. */
struct rf_choice_counts {
	int64_t excluded, excluded_refused;
	int64_t health_checks; /* among the requests that were kept */
};

/* How the input's traffic was chosen. */
struct rf_choice {
	rf_filter *filter; /* NULL only in an input that was not opened */
	struct rf_choice_counts counts;
	struct rf_span read; /* of all the requests, the excluded ones too */
};

/* Gives the input the request's filter, for logs. A store's scan makes its own. */
bool rf_input_make_filter(rf_input *input, const struct rf_input_request *request, GError **error);
/* Drops the flagged rows of a trace that is not sealed yet, and has no duplicates left. */
void rf_input_drop_excluded(rf_input *input);
/* Fails if the filter names a role that the log lacks, or leaves no request. */
bool rf_input_check_choice(const rf_input *input, GError **error);
/* Warns of conditions that matched nothing, or that many requests have no value for. */
void rf_health_check_choice(rf_input *input);
