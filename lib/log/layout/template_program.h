/* A program is a template compiled for matching. Only template_compile.c and template_match.c know it. */
#pragma once

#include "log/layout/template_syntax.h"

#define MOST_TEMPLATES 4

/* What a field may hold, which decides how its end is found and checked. */
enum content {
	ANYTHING,
	QUOTED, /* may hold \" */
	NUMBER, /* or -, or nothing */
	LAST_NUMBER, /* of a row of numbers: if another follows, one was added, and nothing tells which */
	WORD, /* starts with no digit */
	STATUS,
	SPACED, /* ends at a space but may hold some: a list, or `Bearer TOKEN` */
	REST, /* at the end of the line, and may hold spaces */
};

struct step {
	uint64_t word, mask; /* the first eight bytes of `separator` */
	struct rf_str separator;
	size_t field, least_bytes;
	enum content content;
	char stop; /* the byte to look for */
	bool simple; /* `word` is the whole separator, and only a backslash can escape it */
	bool follows_agent; /* it is a number, and the user agent is the field before it */
	bool was_quoted; /* in a lenient program: the template has quotes around the field */
};

struct program {
	struct rf_template template;
	struct rf_str prefix;
	struct step *steps;
	size_t step_count;
	bool starts_as_common;
	bool has_common_head; /* it starts `$remote_addr - $remote_user [time]`, and common_head.h may read that part */
	bool lenient; /* any field may be quoted, and a quoted one may be a bare dash */
};

struct template_layout {
	rf_layout base;
	struct program programs[2 * MOST_TEMPLATES];
	size_t program_count, first_trailing;
	size_t vhost_field; /* and after it X-Forwarded-For, where the common head has them */
	bool combined;
};

#define COMMON_STEPS 5
#define HEAD_STEPS 3

int rf_template_split(const rf_layout *base, struct rf_str record, size_t needed, struct rf_split *into);
rf_record_set rf_template_split_usual(const rf_layout *base, const struct rf_str *records, rf_record_set set,
				      size_t needed, struct rf_split *into);
