/*
 * Declares the fuzz targets. Each gives arbitrary bytes to one of our parsers, and asserts what must be true
 * afterwards. tests/fuzz/run drives them with libFuzzer, and tests/unit/fuzz_inputs.c runs them on tests/fuzz/inputs.
 */
#pragma once

#include "base/str.h"
#include "input/input.h"
#include "policy/policy.h"
#include "result/tree.h"

/* Returns whether the bytes were accepted. */
typedef bool fuzz_target(struct rf_str bytes);

#define FUZZ_TARGETS(X) X(log) X(stamp) X(units) X(policy) X(spec) X(block) X(record) X(gateway)

#define X(name) fuzz_target fuzz_##name;
FUZZ_TARGETS(X)
#undef X

/* NULL if there is none of that name. */
fuzz_target *fuzz_find(const char *name);

/* Takes the first line off `bytes`, and returns it. */
char *fuzz_take_line(struct rf_str *bytes);
/* Reads the bytes as a log file, in one thread. */
rf_input *fuzz_open(struct rf_str log, const rf_log_settings *settings, rf_fields fields, GError **error);
/* Asserts that a failure, and only a failure, comes with a message. Returns `succeeded`. */
bool fuzz_expect_cause(bool succeeded, const GError *error);
/* Renders the result as JSON, terminal text, CSV and Markdown. Asserts that each is UTF-8, and that the JSON parses. */
void fuzz_render(const rf_node *result);
/* Asserts that the policy, once written, reads back and is then written the same. */
void fuzz_expect_readable(const rf_policy *policy);
