/* Declares what the files of nginx's patcher share. */
#pragma once

#include "gateway/nginx/importer.h"
#include "gateway/nginx/zones.h"
#include "gateway/patch/patcher.h"

/* A word of a directive as the file spells it. */
const char *rf_nginx_written_word(const struct rf_patch *patch, const struct rf_directive *directive, size_t index);
void rf_nginx_replace_word(struct rf_patch *patch, const struct rf_directive *directive, size_t index,
			   const char *text);
/* These add lines, each ending in `\n`. */
void rf_nginx_add_after(struct rf_patch *patch, const struct rf_directive *directive, const char *lines);
void rf_nginx_add_at_start(struct rf_patch *patch, const struct rf_directive *block, const char *lines);
void rf_nginx_add_at_end(struct rf_patch *patch, const struct rf_directive *block, const char *lines);
/* Adds lines to the http block, after its last zone. */
void rf_nginx_add_definitions(struct rf_patch *patch, const char *lines);
/* nginx warns when many variables crowd its table. Only a whole configuration shows whether the size is set. */
void rf_nginx_make_room_for_variables(struct rf_patch *patch);
/* Adds the lines once to each block that has one of these directives, beside it. Blocks may share an included file. */
void rf_nginx_add_beside(struct rf_patch *patch, const GPtrArray *directives, const char *lines);

/*
 * A map that defines `variable` as `listed` for the callers, which may be addresses, and as `otherwise` for all others.
 */
const char *rf_nginx_caller_map(struct rf_patch *patch, const char *variable, const GPtrArray *callers,
				const char *listed, const char *otherwise);
/* The map that defines a zone's key, if nothing else reads its variable; else NULL. */
const struct rf_directive *rf_nginx_private_map(struct rf_patch *patch, const struct rf_directive *zone);
void rf_nginx_make_moves(struct rf_patch *patch);

/* Makes refusals have the status, the Retry-After and the dry run that the policy gives them, where nginx can. */
bool rf_nginx_patch_refusals(struct rf_patch *patch, GError **error);
bool rf_nginx_patch_shadow(struct rf_patch *patch, GError **error);
