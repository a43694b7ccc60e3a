/* Holds a configuration such as nginx's or HAProxy's as a tree of directives: lines of words that may open a block. */
#pragma once

#include "gateway/config/config.h"

#define RF_MOST_DIRECTIVES 1000000

struct rf_directive {
	struct rf_place place;
	const char *const *words; /* the name, then the arguments; ends in NULL */
	size_t word_count;
	GPtrArray *children; /* NULL unless it opens a block */
	const struct rf_directive *parent;
	/* For a patcher, if the parser sets them. */
	const struct rf_extent *word_extents; /* of each word, with its quotes */
	struct rf_extent extent, body; /* of all of it, and of what is between a block's braces */
};

/* Takes over `words`, which must come from rf_config_list(). */
struct rf_directive *rf_directive_new(rf_config *config, struct rf_place place, GPtrArray *words);
/* Makes the root: a block with no name, which holds the directives of all the files. */
struct rf_directive *rf_directive_root(rf_config *config, const char *path);
void rf_directive_adopt(struct rf_directive *block, struct rf_directive *child);

bool rf_directive_is(const struct rf_directive *directive, const char *name);
const struct rf_directive *rf_directive_child(const struct rf_directive *block, const char *name); /* or NULL */
/* The first `name` in the nearest block that has one, from `block` outwards: nginx's rule of inheritance. */
const struct rf_directive *rf_directive_inherited(const struct rf_directive *block, const char *name);
/* What follows `prefix` in the first argument that starts with it, or NULL. */
const char *rf_directive_option(const struct rf_directive *directive, const char *prefix);
/* The word after the first argument that is `word`, or NULL. */
const char *rf_directive_after(const struct rf_directive *directive, const char *word);
/* The first argument; `otherwise` if it is empty, or there is no such argument or directive. */
const char *rf_directive_argument(const struct rf_directive *directive, const char *otherwise);
/* Every `name` of the nearest block that has one. Free the list with g_ptr_array_unref(). */
GPtrArray *rf_directives_inherited(const struct rf_directive *block, const char *name);
const char *rf_directive_last(const struct rf_directive *directive); /* its last word */
/* Whether some directive below the block, at any depth, is wanted. */
bool rf_directive_contains(const struct rf_directive *block, bool (*wanted)(const struct rf_directive *directive));
bool rf_directive_within(const struct rf_directive *directive, const struct rf_directive *block);
