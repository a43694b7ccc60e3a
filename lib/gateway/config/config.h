/*
 * An rf_config is the working state of one import or export of a gateway's configuration. It owns the memory that the
 * work allocates, reads the gateway's files within bounds, and collects notes: messages that tell the user where the
 * policy and the gateway differ.
 */
#pragma once

#include "base/error.h"

#define RF_CONFIG_MAX_BYTES (64 << 20) /* of all files together */
#define RF_CONFIG_MAX_FILES 10000
#define RF_CONFIG_MAX_DEPTH 32 /* of nested includes, blocks, maps, chains and brackets */

struct rf_place {
	const char *file;
	int64_t line;
};

/* Bytes of a file, counted in the text that rf_config_read() returns. */
struct rf_extent {
	size_t begin, end;
};

typedef struct rf_config rf_config;

rf_config *rf_config_new(void);
void rf_config_free(rf_config *config);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(rf_config, rf_config_free)

/* What these functions return, and the data given to rf_config_keep(), is freed with the config. */
const char *rf_config_printf(rf_config *config, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* The same for "%s" and "%s%s%s". They are much quicker, for what an import does on every probe. */
const char *rf_config_intern(rf_config *config, const char *text);
const char *rf_config_concat(rf_config *config, const char *first, const char *second, const char *third);
/* Puts a backslash before each character of `special`, and writes each unprintable byte as \xHH. */
const char *rf_config_escape(rf_config *config, const char *text, const char *special);
void *rf_config_keep(rf_config *config, void *data, GDestroyNotify free_data);
#define rf_config_new0(config, type) ((type *)rf_config_keep(config, g_new0(type, 1), g_free))
GPtrArray *rf_config_list(rf_config *config);
GHashTable *rf_config_table(rf_config *config); /* its keys are borrowed strings */
GArray *rf_config_array(rf_config *config, guint element_bytes);
GHashTable *rf_config_pointer_table(rf_config *config);
const char *rf_config_join(rf_config *config, const GPtrArray *texts, const char *joint);

/*
 * Makes a short name of lower-case letters, digits and `_` that is not yet in `taken`, and adds it there. The name
 * comes from `preferred_name`, or from `otherwise` if that has no letter or digit.
 */
const char *rf_config_unique_name(rf_config *config, GHashTable *taken, const char *preferred_name,
				  const char *otherwise);
/* Whether the byte at `at` belongs to a control character, to an invisible one, or to invalid UTF-8. */
bool rf_is_unprintable_at(const char *text, const char *at);
bool rf_is_printable(const char *text);
bool rf_list_has(const GPtrArray *list, const char *text);

/*
 * Makes `text` the content of `path`. A config with such files is a bundle, like the output of `nginx -T`: its includes
 * are never looked for on the disk.
 */
void rf_config_provide(rf_config *config, const char *path, const char *text);
bool rf_config_is_bundle(const rf_config *config);
/* The provided paths that match a shell pattern, sorted. */
GPtrArray *rf_config_provided(rf_config *config, const char *pattern);
/* The text of a file that the user named: it may be a pipe, and "-" is standard input. The config owns the text. */
const char *rf_config_read(rf_config *config, const char *path, GError **error);
/* A file that was read, with any byte order mark; NULL if it was not. */
const char *rf_config_text(const rf_config *config, const char *path);
/* Makes later reads of `path` give this text, which the config borrows. */
void rf_config_set_text(rf_config *config, const char *path, const char *text);
/* For what an importer makes of a file that many lines name, under keys of its own. A change of a text empties it. */
GHashTable *rf_config_parsed_files(const rf_config *config);
/*
 * The text of a file that the line at `from` includes. A missing file is noted and read as empty, since a configuration
 * is often copied without all that it refers to.
 */
const char *rf_config_include(rf_config *config, const char *path, struct rf_place from, GError **error);

/*
 * The path of the file that a configuration in `folder` calls `name`. A copy of /etc/nginx still names its files by
 * their old paths. So if an absolute `name` contains `home` ("/nginx/", or NULL), and what follows `home` exists in
 * `folder`, that copy is meant.
 */
const char *rf_config_resolve(rf_config *config, const char *folder, const char *name, const char *home);
/* The plain files in a folder whose names match a regex, sorted; for anything but a folder, the path itself. */
GPtrArray *rf_config_folder(rf_config *config, const char *path, const char *regex);

bool rf_config_is_empty(const rf_config *config); /* whether no file that was read held a byte */
const GPtrArray *rf_config_files(const rf_config *config); /* the paths of the files that were read */

/* Notes that something at `place` is left out or only approximated, so that figures can differ. Repeats are dropped. */
void rf_config_note(rf_config *config, struct rf_place place, const char *format, ...) G_GNUC_PRINTF(3, 4);
/* Adds a note of another config. */
void rf_config_add_note(rf_config *config, const char *note);
/* Puts the notes, and the remarks, in the order of their files and lines. */
void rf_config_sort_notes(rf_config *config);
/* Like a note, for what changes no figure. */
void rf_config_remark(rf_config *config, struct rf_place place, const char *format, ...) G_GNUC_PRINTF(3, 4);
bool rf_config_noted(const rf_config *config, struct rf_place place);
const GPtrArray *rf_config_notes(const rf_config *config); /* each is `file:line: text` */
const GPtrArray *rf_config_remarks(const rf_config *config);
const char *rf_place_words(rf_config *config, struct rf_place place); /* `file:line`, or the file if it has no line */

/* Parses a whole number from `least` to `most`, with no sign. On failure, `number` is unchanged. */
bool rf_config_number(const char *text, int64_t least, int64_t most, int64_t *number);

#define rf_fail_in(error, place, ...) rf_fail_at(error, (place).file, (place).line, __VA_ARGS__)
#define RF_ONE_OF(text, ...) g_strv_contains((const char *const[]){ __VA_ARGS__, NULL }, text)
