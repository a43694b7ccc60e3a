/*
 * Recognises calls to language models. They differ only in their bodies, which logs leave out, so the method and the
 * path do not tell one from another.
 */
#pragma once

#include "log/text/scan.h"

/* Whether it is the name of a well-known model, such as gpt-4o or anthropic/claude-opus-4. */
bool rf_looks_like_model(struct rf_str value);
/* Whether a source's format and mapping say that all of its calls but the reads go to a model. */
bool rf_maps_model_calls(const char *format, const char *const *mapping);
/* Whether a call is opaque. `to_models` is what rf_maps_model_calls() said of its source. */
bool rf_is_opaque_call(struct rf_str method, struct rf_str path, bool to_models);
