/* Gathers sample values by field, either through a layout or from records that name their own fields. */
#include "log/format/field_samples.h"

#include "log/layout/labels.h"

#define MOST_LABELS 256

static const char *without_prefixes(const char *name)
{
	static const char *const prefixes[] = {
		"request.",	  "req.",      "http.",	       "httpRequest.", "headers.", "properties.", "attributes.",
		"fields.",	  "metadata.", "response.",    "res.",	       "http_",	   "request_",	  "sent_http_",
		"upstream_http_", "cs(",       "cs-",	       "sc-",	       "cs_",	   "sc_",	  "@",
		"_source.",	  "network.",  "url_details.", "x-cs-",	       "x-sc-"
	};
	for (size_t i = 0; i < G_N_ELEMENTS(prefixes); i++)
		if (*name == *prefixes[i] && strncmp(name, prefixes[i], strlen(prefixes[i])) == 0)
			return without_prefixes(name + strlen(prefixes[i]));
	return name;
}

/* A field's name and its two normalized forms are stored after it. */
static void name_field(struct rf_field_samples *samples, struct rf_field_sample *field, struct rf_str collector_key)
{
	size_t bytes = strlen(field->name) + 1;
	char *normalized = (char *)(field + 1) + bytes, *leaf = normalized + bytes;
	bool is_inner = rf_str_starts(rf_str_of(field->name), collector_key);
	field->place = is_inner ? RF_PLACE_OWN : RF_PLACE_OUTER;
	field->inner_name = field->name + (is_inner ? collector_key.len : 0);
	rf_normalize_name(field->inner_name, normalized, bytes);
	const char *bare_name = without_prefixes(field->inner_name);
	if (bare_name != field->inner_name)
		rf_normalize_name(bare_name, leaf, bytes);
	field->normalized = normalized;
	field->leaf = bare_name != field->inner_name ? leaf : normalized;
	if (strlen(normalized) >= RF_NAME_ENDING_BYTES)
		samples->endings[rf_name_ending(rf_str_of(normalized))] = true;
}

int rf_field_samples_add(struct rf_field_samples *samples, struct rf_str name)
{
	struct rf_field_sample *field = g_malloc(sizeof(*field) + 3 * (name.len + 1));
	char *text = (char *)(field + 1);
	*(char *)mempcpy(text, name.ptr, name.len) = '\0';
	*field = (struct rf_field_sample){ text };
	name_field(samples, field, samples->collector_key.len ? samples->collector_key : RF_STR(""));
	if (samples->takes_labels)
		field->place = RF_PLACE_LABEL;
	g_ptr_array_add(samples->fields, field);
	return (int)samples->fields->len - 1;
}

void rf_field_samples_nest(struct rf_field_samples *samples, struct rf_str key)
{
	samples->collector_key = key;
	for (guint i = 0; i < samples->fields->len; i++)
		name_field(samples, samples->fields->pdata[i], key);
}

int rf_field_samples_find_inner(const struct rf_field_samples *samples, struct rf_str inner_name)
{
	for (int i = 0; i < (int)samples->fields->len; i++) {
		const struct rf_field_sample *field = rf_field_samples_at(samples, i);
		if (field->place != RF_PLACE_OUTER && rf_str_equal(rf_str_of(field->inner_name), inner_name))
			return i;
	}
	return -1;
}

int rf_field_samples_find(const struct rf_field_samples *samples, struct rf_str name)
{
	for (int i = 0; i < (int)samples->fields->len; i++)
		if (rf_str_equal(rf_str_of(rf_field_samples_at(samples, i)->name), name))
			return i;
	return -1;
}

int rf_field_samples_find_loosely(const struct rf_field_samples *samples, struct rf_str name)
{
	g_autofree char *normalized = g_strndup(name.ptr, name.len);
	rf_normalize_name(normalized, normalized, name.len + 1);
	int by_leaf = -1;
	for (int i = 0; *normalized && i < (int)samples->fields->len; i++) {
		if (strcmp(rf_field_samples_at(samples, i)->normalized, normalized) == 0)
			return i;
		if (by_leaf < 0 && strcmp(rf_field_samples_at(samples, i)->leaf, normalized) == 0)
			by_leaf = i;
	}
	return by_leaf;
}

static void add_value(struct rf_field_sample *field, struct rf_str value)
{
	field->seen |= value.ptr != NULL;
	if (value.ptr && field->count < RF_SAMPLE_VALUES && !rf_is_blank(value))
		field->values[field->count++] = value;
}

void rf_field_samples_of_layout(struct rf_field_samples *samples, const rf_layout *layout, const GArray *lines,
				struct rf_split *split)
{
	*samples = (struct rf_field_samples){ g_ptr_array_new_with_free_func(g_free), split };
	for (guint i = 0; i < layout->names->len; i++)
		rf_field_samples_add(samples, rf_str_of(layout->names->pdata[i]));
	samples->takes_labels = layout->has_rest;
	for (guint line = 0; line < lines->len; line++)
		if (layout->split(layout, g_array_index(lines, struct rf_str, line), layout->names->len, split) ==
		    RF_RECORD_READ)
			for (guint i = 0; i < layout->names->len; i++)
				add_value(samples->fields->pdata[i], split->values[i]);
}

static void mark_repeats(struct rf_field_samples *samples, const rf_layout *layout,
			 const struct rf_labelled_value *label)
{
	for (guint i = 0; i < layout->names->len; i++) {
		struct rf_field_sample *field = samples->fields->pdata[i];
		uintptr_t value = (uintptr_t)samples->split->values[i].ptr;
		field->repeats_label |= value >= (uintptr_t)label->name.ptr && value <= (uintptr_t)rf_end(label->value);
	}
}

/* Returns whether it is a label. One with no value may be base64 text, and one with a field's name is left out. */
static bool add_label(struct rf_field_samples *samples, const rf_layout *layout, const struct rf_labelled_value *label)
{
	int index = rf_field_samples_find(samples, label->name);
	bool is_new = index < 0 && label->value.len &&
		      samples->fields->len < MIN(layout->names->len + MOST_LABELS, RF_MAX_FIELDS);
	if (is_new)
		index = rf_field_samples_add(samples, label->name);
	if (index >= 0 && rf_field_samples_at(samples, index)->count < RF_SAMPLE_VALUES)
		mark_repeats(samples, layout, label);
	if (index < (int)layout->names->len)
		return false;
	struct rf_field_sample *field = samples->fields->pdata[index];
	field->before_word = (is_new || field->before_word) && label->with_words.len > label->value.len;
	add_value(field, label->value);
	samples->colon_labels |= label->has_colon;
	samples->open_ended = true;
	return true;
}

/* Adds the labels of a line whose rest is known, and returns how many of them end in `=`. */
static size_t add_labels_of(struct rf_field_samples *samples, const rf_layout *layout, struct rf_str line)
{
	const char *at = samples->split->rest, *end = rf_end(line);
	size_t count = 0;
	if (rf_find_either(at, end, '=', ':') == end)
		return 0;
	struct rf_labelled_value label;
	for (bool is_first = true; rf_take_label(&at, end, true, &label); is_first = false) {
		if (is_first) /* to tell which fields repeat a label */
			layout->split(layout, line, layout->names->len, samples->split);
		count += add_label(samples, layout, &label) && !label.has_colon;
	}
	return count;
}

bool rf_field_samples_add_labels(struct rf_field_samples *samples, const rf_layout *layout, const GArray *lines)
{
	size_t fewest = SIZE_MAX, most = 0;
	for (guint i = 0; layout->has_rest && i < lines->len; i++) {
		struct rf_str line = g_array_index(lines, struct rf_str, i);
		if (layout->split(layout, line, 0, samples->split) != RF_RECORD_READ)
			continue;
		size_t count = add_labels_of(samples, layout, line);
		fewest = MIN(fewest, count);
		most = MAX(most, count);
	}
	return fewest >= most;
}

struct listing {
	struct rf_field_samples *samples;
	guint next; /* records mostly list their keys in one order */
};

static void list_member(void *context, struct rf_str path, struct rf_str value)
{
	struct listing *listing = context;
	GPtrArray *fields = listing->samples->fields;
	int index = (int)listing->next;
	if (listing->next >= fields->len ||
	    !rf_str_equal(rf_str_of(rf_field_samples_at(listing->samples, index)->name), path))
		index = rf_field_samples_find(listing->samples, path);
	if (index < 0 && fields->len < RF_MAX_FIELDS && g_utf8_validate_len(path.ptr, path.len, NULL))
		index = rf_field_samples_add(listing->samples, path);
	if (index >= 0)
		add_value(fields->pdata[index], value);
	listing->next = (guint)(index + 1);
}

size_t rf_field_samples_of_records(struct rf_field_samples *samples, rf_visit_record *visit_record, const GArray *lines,
				   struct rf_split *split)
{
	*samples = (struct rf_field_samples){ g_ptr_array_new_with_free_func(g_free), split, true };
	size_t read = 0;
	for (guint line = 0; line < lines->len; line++)
		read += visit_record(g_array_index(lines, struct rf_str, line), &split->arena, list_member,
				     &(struct listing){ samples }) == RF_RECORD_READ;
	return read;
}

void rf_field_samples_clear(struct rf_field_samples *samples)
{
	g_clear_pointer(&samples->fields, g_ptr_array_unref);
}

bool rf_mostly(const struct rf_field_sample *field, bool (*passes)(struct rf_str value))
{
	size_t passed = 0;
	for (size_t i = 0; i < field->count && 2 * passed <= field->count && 2 * (i - passed) < field->count; i++)
		passed += passes(field->values[i]);
	return 2 * passed > field->count;
}

bool rf_spells_no_value(struct rf_str value)
{
	return rf_is_among(value, "\"\" null NULL \\N REDACTED [REDACTED]");
}
