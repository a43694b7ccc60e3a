/* Collects the names of the fields in a source's first lines, each with a few values, for format detection. */
#pragma once

#include "log/layout/layout.h"

#define RF_SAMPLE_VALUES 12
#define RF_NAME_ENDING_BYTES 3
#define RF_NAME_ENDINGS 1024

/* Where a field stands in its record. The values are bits, so that a search can name several places. */
enum rf_field_place {
	RF_PLACE_OWN = 1,
	RF_PLACE_LABEL = 2, /* after a known line, under a label */
	RF_PLACE_OUTER = 4, /* around the record, which a collector has put under a key */
	RF_ANY_PLACE = 7,
};

struct rf_field_sample {
	const char *name;
	const char *inner_name; /* without the collector's key, if the record is under one */
	const char *normalized; /* the inner name, as rf_normalize_name() spells it */
	const char *leaf; /* normalized too, and without prefixes such as request.headers. */
	struct rf_str values[RF_SAMPLE_VALUES]; /* none is blank */
	size_t count;
	enum rf_field_place place;
	bool seen; /* some record has the field, if only blank */
	bool repeats_label; /* an unnamed field whose value has a label, and so is a field under that name too */
	bool before_word; /* a label whose value is followed by an unlabelled one on every line */
};

struct rf_field_samples {
	GPtrArray *fields; /* struct rf_field_sample; those of a layout keep their order */
	struct rf_split *split; /* its arena holds the values that had to be unescaped */
	bool open_ended; /* records name their own fields, so later ones may bring more */
	bool takes_labels; /* they are of a layout with `has_rest` */
	struct rf_str collector_key; /* the path, with its last dot, under which the record stands; mostly empty */
	bool colon_labels; /* some labels end in a colon */
	bool endings[RF_NAME_ENDINGS]; /* by rf_name_ending(), whether a field's normalized name has it */
};

/* A hash of the last bytes of a word, which must have that many. */
static inline size_t rf_name_ending(struct rf_str word)
{
	const uint8_t *last = (const uint8_t *)rf_end(word) - RF_NAME_ENDING_BYTES;
	return (size_t)((last[0] * 37 + last[1]) * 37 + last[2]) % RF_NAME_ENDINGS;
}

/* A quick test that rules out most words with which no field's normalized name ends. */
static inline bool rf_some_name_may_end_in(const struct rf_field_samples *samples, struct rf_str word)
{
	return word.len < RF_NAME_ENDING_BYTES || samples->endings[rf_name_ending(word)];
}

void rf_field_samples_of_layout(struct rf_field_samples *samples, const rf_layout *layout, const GArray *lines,
				struct rf_split *split);
/*
 * Adds the labels that follow the layout's fields on these lines, and makes the samples open-ended if there are any.
 * Returns whether every line has as many labels.
 */
bool rf_field_samples_add_labels(struct rf_field_samples *samples, const rf_layout *layout, const GArray *lines);
/* Returns how many of the lines `visit_record` can read. */
size_t rf_field_samples_of_records(struct rf_field_samples *samples, rf_visit_record *visit_record, const GArray *lines,
				   struct rf_split *split);
/* Takes the fields under `key` for the record, and the others for a collector's. An empty key undoes that. */
void rf_field_samples_nest(struct rf_field_samples *samples, struct rf_str key);
void rf_field_samples_clear(struct rf_field_samples *samples);

typedef struct rf_field_samples rf_field_samples;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(rf_field_samples, rf_field_samples_clear)

/* Each returns a field's index, or -1. A loose search ignores case, punctuation and prefixes. */
int rf_field_samples_find(const struct rf_field_samples *samples, struct rf_str name);
int rf_field_samples_find_loosely(const struct rf_field_samples *samples, struct rf_str name);
int rf_field_samples_find_inner(const struct rf_field_samples *samples, struct rf_str inner_name);
int rf_field_samples_add(struct rf_field_samples *samples, struct rf_str name);

static inline const struct rf_field_sample *rf_field_samples_at(const struct rf_field_samples *samples, int index)
{
	return samples->fields->pdata[index];
}

/* Whether the field is known only by its position, like extra1, column1 or capture0. */
static inline bool rf_is_unnamed(const struct rf_field_sample *field)
{
	return rf_starts_like(rf_str_of(field->name), "extra9") || rf_starts_like(rf_str_of(field->name), "capture9") ||
	       rf_starts_like(rf_str_of(field->name), "column9");
}

/* Whether there are values, and more than half of them pass. */
bool rf_mostly(const struct rf_field_sample *field, bool (*passes)(struct rf_str value));

bool rf_spells_no_value(struct rf_str value);

/* A quick test that rules out most text, which must not be empty. */
static inline bool rf_may_spell_no_value(struct rf_str value)
{
	/* By first byte, the length of the one such word that starts with it. */
	static const uint8_t word_bytes[UINT8_MAX + 1] = {
		['"'] = 2, ['n'] = 4, ['N'] = 4, ['\\'] = 2, ['R'] = 8, ['['] = 10
	};
	return G_UNLIKELY(value.len == word_bytes[(uint8_t)*value.ptr]);
}

/* Nothing, -, "", null, a database's NULL or \N, and REDACTED all stand for no value. */
static inline bool rf_is_blank(struct rf_str value)
{
	if (G_UNLIKELY(value.len < 2))
		return value.len == 0 || *value.ptr == '-';
	return rf_may_spell_no_value(value) && rf_spells_no_value(value);
}
