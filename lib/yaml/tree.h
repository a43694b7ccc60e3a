/*
 * Reads and writes YAML (and so JSON) as a tree whose nodes know their file and line. Aliases and `<<` are expanded, a
 * repeated key is an error, and depth and size are limited.
 *
 *	g_autoptr(rf_yaml) root = rf_yaml_load(path, error);
 *	const rf_yaml *routers = rf_yaml_get(rf_yaml_get(root, "http"), "routers");
 *	for (size_t i = 0; i < rf_yaml_length(routers); i++)
 *		use(rf_yaml_at(routers, i)->key);
 */
#pragma once

#include "base/str.h"
#include "base/units.h"

#define RF_YAML_MOST_DEPTH 64
#define RF_YAML_MOST_ALIASED_BYTES (64 << 20) /* the most that aliases may add to one file */
#define RF_YAML_MOST_BYTES (256 << 20)
#define RF_YAML_MOST_NODES 4000000

enum rf_yaml_kind { RF_YAML_NULL, RF_YAML_SCALAR, RF_YAML_LIST, RF_YAML_MAP };

typedef struct rf_yaml rf_yaml;

/* Bytes of the parsed text, counted from its first. `end` is 0 if it is not known where something stands. */
struct rf_yaml_span {
	uint32_t begin, end;
};

/* In order of doubt. The text of an unknown variable is left as it is written. */
enum rf_variable_state { RF_VARIABLE_SET, RF_VARIABLE_DEFAULT, RF_VARIABLE_UNKNOWN };

struct rf_yaml_variable {
	const char *name; /* as written, such as ${RATE} or {{env "RATE"}} */
	enum rf_variable_state state;
};

struct rf_yaml {
	enum rf_yaml_kind kind;
	bool quoted; /* a scalar that is text even if it looks like a number or a flag */
	bool flow; /* a list or map written on one line */
	bool key_is_caller, text_is_caller; /* written with RF_CALLER_FORMAT marks, for a renderer and not a file */
	char *key; /* in a map */
	char *text; /* of a scalar; else NULL */
	GPtrArray *children; /* of a list or a map, in the file's order; else NULL */
	char *file; /* a GRefString; NULL for a node made in code */
	int64_t line; /* from 1; in a map, the key's */
	/*
	 * Where it stands. For a scalar or a null that is spelled just as it reads, its text without quotes, anchor or
	 * tag; for any other, all of it. For an alias of either, `*name`. For a list or map, its children without the
	 * brackets. What an alias or `<<` copies from a list or map keeps the anchor's spans.
	 */
	struct rf_yaml_span span;
	const struct rf_yaml_variable *variable; /* borrowed; set by a reader that puts a variable's value in `text` */
	char *comment; /* written above the node; never read */
};

/* One document; an empty file gives an RF_YAML_NULL node. */
rf_yaml *rf_yaml_load(const char *path, GError **error);
rf_yaml *rf_yaml_parse(struct rf_str text, const char *file, GError **error);
/* A list of all the text's documents. */
rf_yaml *rf_yaml_parse_all(struct rf_str text, const char *file, GError **error);
/*
 * A list of the documents that a scalar holds as text, as a ConfigMap holds its files. `outer` is the text from which
 * the scalar was parsed, and the lines and spans of the result are those in `outer`.
 */
rf_yaml *rf_yaml_parse_embedded(const rf_yaml *scalar, struct rf_str outer, GError **error);
/*
 * Parses a SPEC, the command-line form of a map. With `first_key` "model", 'backoff base=1s jitter' gives {model:
 * backoff, base: 1s, jitter: true}. Errors about its nodes are prefixed with the SPEC itself.
 */
rf_yaml *rf_yaml_from_spec(const char *spec, const char *first_key, GError **error);

rf_yaml *rf_yaml_copy(const rf_yaml *node); /* NULL gives NULL */
void rf_yaml_free(rf_yaml *node);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(rf_yaml, rf_yaml_free)

/* These accept NULL or a node of the wrong kind, and then find nothing. A key with a null value counts as absent. */
const rf_yaml *rf_yaml_get(const rf_yaml *map, const char *key);
const char *rf_yaml_get_text(const rf_yaml *map, const char *key);
size_t rf_yaml_length(const rf_yaml *node);
const rf_yaml *rf_yaml_at(const rf_yaml *node, size_t index);

/* Errors read `file:line: cause`; all return false. rf_yaml_locate() prefixes an error that is already set. */
bool rf_yaml_fail(const rf_yaml *node, GError **error, const char *format, ...) G_GNUC_PRINTF(3, 4);
bool rf_yaml_locate(const rf_yaml *node, GError **error);
/* Fails with "unknown NOUN 'typed'". Suggests the nearest of `known`, which ends in NULL, or else lists them all. */
bool rf_yaml_fail_unknown(const rf_yaml *node, const char *noun, const char *typed, const char *const *known,
			  GError **error);

/* Fails unless the node is of this kind. NULL always passes, and a null node passes as an empty list or map. */
bool rf_yaml_expect(const rf_yaml *node, enum rf_yaml_kind kind, GError **error);
/* Expects a map with no key but those of `known`, which ends in NULL. */
bool rf_yaml_check_keys(const rf_yaml *map, const char *const *known, GError **error);

/* Each reads a scalar, and leaves its output alone if `node` is NULL: rf_yaml_count(rf_yaml_get(map, "max"), ...). */
bool rf_yaml_text(const rf_yaml *node, const char **text, GError **error); /* borrowed */
bool rf_yaml_flag(const rf_yaml *node, bool *flag, GError **error);
bool rf_yaml_count(const rf_yaml *node, int64_t least, int64_t most, int64_t *count, GError **error);
bool rf_yaml_duration(const rf_yaml *node, int64_t *duration_us, GError **error);
bool rf_yaml_rate(const rf_yaml *node, struct rf_rate *rate, GError **error);
bool rf_yaml_share(const rf_yaml *node, struct rf_share *share, GError **error);
bool rf_yaml_choice(const rf_yaml *node, const char *const *choices, int *index, GError **error);
/* A list of scalars, or one scalar. Replaces `*texts`; an empty list gives NULL. */
bool rf_yaml_texts(const rf_yaml *node, GStrv *texts, GError **error);

/* These build a tree. `key` is NULL in a list, and `parent` owns the node that is returned. */
rf_yaml *rf_yaml_new(enum rf_yaml_kind kind);
rf_yaml *rf_yaml_add(rf_yaml *parent, const char *key, rf_yaml *node);
rf_yaml *rf_yaml_add_text(rf_yaml *parent, const char *key, const char *text); /* quoted if it looks typed */
rf_yaml *rf_yaml_add_plain(rf_yaml *parent, const char *key, const char *text); /* a number or a flag */
rf_yaml *rf_yaml_add_count(rf_yaml *parent, const char *key, int64_t count);
rf_yaml *rf_yaml_add_texts(rf_yaml *parent, const char *key, const char *const *texts); /* a list on one line */

/* Appends the document, with its comments. Any text is quoted so that it reads back as it is. */
void rf_yaml_write(GString *out, const rf_yaml *root);
