/* Builds and searches the tree of directives into which nginx's and HAProxy's configurations are parsed. */
#include "gateway/config/directive.h"

#include <string.h>

struct rf_directive *rf_directive_new(rf_config *config, struct rf_place place, GPtrArray *words)
{
	struct rf_directive *directive = rf_config_new0(config, struct rf_directive);

	g_ptr_array_add(words, NULL);
	*directive = (struct rf_directive){ place, (const char *const *)words->pdata, words->len - 1 };
	return directive;
}

struct rf_directive *rf_directive_root(rf_config *config, const char *path)
{
	GPtrArray *words = rf_config_list(config);

	g_ptr_array_add(words, "");
	struct rf_directive *root = rf_directive_new(config, (struct rf_place){ path }, words);
	root->children = rf_config_list(config);
	return root;
}

void rf_directive_adopt(struct rf_directive *block, struct rf_directive *child)
{
	child->parent = block;
	g_ptr_array_add(block->children, child);
}

bool rf_directive_is(const struct rf_directive *directive, const char *name)
{
	return g_str_equal(directive->words[0], name);
}

const struct rf_directive *rf_directive_child(const struct rf_directive *block, const char *name)
{
	for (size_t i = 0; block->children && i < block->children->len; i++)
		if (rf_directive_is(block->children->pdata[i], name))
			return block->children->pdata[i];
	return NULL;
}

const struct rf_directive *rf_directive_inherited(const struct rf_directive *block, const char *name)
{
	const struct rf_directive *found = NULL;

	for (; block && !found; block = block->parent)
		found = rf_directive_child(block, name);
	return found;
}

const char *rf_directive_option(const struct rf_directive *directive, const char *prefix)
{
	for (size_t i = 1; i < directive->word_count; i++)
		if (g_str_has_prefix(directive->words[i], prefix))
			return directive->words[i] + strlen(prefix);
	return NULL;
}

const char *rf_directive_after(const struct rf_directive *directive, const char *word)
{
	for (size_t i = 1; i < directive->word_count; i++)
		if (g_str_equal(directive->words[i], word))
			return directive->words[i + 1];
	return NULL;
}

const char *rf_directive_argument(const struct rf_directive *directive, const char *otherwise)
{
	return directive && directive->word_count > 1 && *directive->words[1] ? directive->words[1] : otherwise;
}

GPtrArray *rf_directives_inherited(const struct rf_directive *block, const char *name)
{
	const struct rf_directive *first = rf_directive_inherited(block, name);
	GPtrArray *found = g_ptr_array_new();

	for (size_t i = 0; first && i < first->parent->children->len; i++)
		if (rf_directive_is(first->parent->children->pdata[i], name))
			g_ptr_array_add(found, first->parent->children->pdata[i]);
	return found;
}

const char *rf_directive_last(const struct rf_directive *directive)
{
	return directive->words[directive->word_count - 1];
}

bool rf_directive_contains(const struct rf_directive *block, bool (*wanted)(const struct rf_directive *directive))
{
	for (size_t i = 0; block->children && i < block->children->len; i++)
		if (wanted(block->children->pdata[i]) || rf_directive_contains(block->children->pdata[i], wanted))
			return true;
	return false;
}

bool rf_directive_within(const struct rf_directive *directive, const struct rf_directive *block)
{
	while (directive && directive != block)
		directive = directive->parent;
	return directive != NULL;
}
