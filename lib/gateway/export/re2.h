/*
 * A policy's regexes are PCRE2's, while Envoy has RE2, and other gateways engines like it. These functions split a
 * regex into the tokens that both read alike, and bound the size of the program that RE2 compiles from them.
 */
#pragma once

#include "gateway/config/config.h"

enum rf_re2_kind {
	RF_RE2_CHARACTER, /* matches one character: a literal, an escape, `.` or a class */
	RF_RE2_START,
	RF_RE2_END,
	RF_RE2_BOUNDARY,
	RF_RE2_FLAGS,
	RF_RE2_OPEN,
	RF_RE2_CLOSE,
	RF_RE2_OR,
	RF_RE2_REPEAT,
};

struct rf_re2_token {
	enum rf_re2_kind kind;
	const char *text;
};

/* The struct rf_re2_token of a regex that PCRE2 compiles; NULL if rf_re2_refused_part() finds something in it. */
const GArray *rf_re2_tokens(rf_config *config, const char *regex);
/* The first part of the regex that RE2 refuses or reads otherwise, such as `\h` or `(?=`; NULL if there is none. */
const char *rf_re2_refused_part(rf_config *config, const char *regex);

/* Which bytes a token of kind RF_RE2_CHARACTER matches. The last entry stands for all that are not ASCII. */
#define RF_RE2_NON_ASCII 128
struct rf_re2_set {
	bool has[RF_RE2_NON_ASCII + 1];
};

struct rf_re2_set rf_re2_set_of(const char *character);

/* A number that the size of RE2's program for these tokens does not exceed. */
int64_t rf_re2_size_bound(const GArray *tokens);
