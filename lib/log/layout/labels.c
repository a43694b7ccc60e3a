/* Finds labels and the ends of their values, and picks the wanted ones into a layout's fields. */
#include "log/layout/labels.h"

#include "log/layout/words.h"

#define LONGEST_LABEL_BYTES 48

struct picked_label {
	struct rf_str name;
	size_t field;
	bool is_usual, holds_spaces;
	char text[LONGEST_LABEL_BYTES + 1 + RF_PADDING]; /* the name and its = */
};

struct labelled_layout {
	rf_layout base;
	rf_layout *known;
	size_t own_needed, count;
	bool colons;
	struct picked_label labels[];
};

static inline bool is_name_byte(char byte)
{
	return g_ascii_isalnum(byte) || byte == '_' || byte == '-' || byte == '.';
}

static inline bool is_separator(char byte)
{
	return byte == ' ' || byte == '\t' || byte == ',' || byte == ';' || byte == '|';
}

/* The length of the label that starts at `begin`, or 0. Base64's ==, URLs, IPv6 and host:port start none. */
static inline size_t label_length(const char *begin, const char *end, bool colons)
{
	if (begin >= end || !g_ascii_isalpha(*begin))
		return 0;
	const char *at = begin;
	while (at < end && is_name_byte(*at))
		at++;
	size_t length = (size_t)(at - begin);
	if (at == end || length > LONGEST_LABEL_BYTES || (at + 1 < end && at[1] == *at))
		return 0;
	if (*at == '=')
		return length;
	bool plain = colons && *at == ':' && strcspn(begin, ".:" G_CSET_DIGITS) == length;
	return plain && !rf_starts_like(rf_str_between(at, end), ":/") &&
			       !rf_starts_like(rf_str_between(at, end), ":????:")
		       ? length
		       : 0;
}

/* A bare value ends at a space, or at the separator before the next label, as in a=1,b=2. */
static inline const char *bare_value_end(const char *begin, const char *end, bool has_colon)
{
	const char *stop = rf_find_either(begin, end, ' ', has_colon ? '\t' : '=');
	if (stop == end || *stop != '=')
		return stop;
	const char *name = stop;
	while (name > begin && is_name_byte(name[-1]))
		name--;
	return name > begin && is_separator(name[-1]) ? name - 1 : rf_find_either(stop, end, ' ', '\t');
}

/*
 * Returns the byte that closes a wrapped value, or NULL. Only a double quote, which servers escape, can hide a label.
 */
static inline const char *wrapped_value_end(const char *begin, const char *end)
{
	if (begin == end || (*begin != '"' && *begin != '\'' && *begin != '['))
		return NULL;
	if (*begin == '"')
		return rf_find_closing_quote(begin + 1, end);
	const char *closer = rf_find_either(begin + 1, end, *begin == '[' ? ']' : '\'', '=');
	return closer < end && *closer != '=' && (closer + 1 == end || is_separator(closer[1])) ? closer : NULL;
}

static inline bool is_punctuation(char byte)
{
	return byte == ',' || byte == ';' || byte == ']';
}

/* Drops the comma of `a=1, b=2`, and the bracket of `[a=1 b=2]`. */
static inline struct rf_str without_punctuation(const char *begin, const char *stop)
{
	bool drops = stop > begin && is_punctuation(stop[-1]) && (stop[-1] != ']' || rf_find(begin, stop, '[') == stop);
	return rf_str_between(begin, stop - drops);
}

static inline bool is_bare_word_next(const char *stop, const char *end, bool colons)
{
	return end - stop > 1 && *stop == ' ' && !label_length(stop + 1, end, colons) && !strchr("\"[| ", stop[1]);
}

/* Reads the value that starts at `begin`, and returns where the search for the next label starts. */
static inline const char *take_value(const char *begin, const char *end, bool colons, struct rf_labelled_value *label)
{
	const char *stop = wrapped_value_end(begin, end);
	if (stop) {
		label->value = label->with_words = rf_str_between(begin + 1, stop);
		return stop + (stop < end);
	}
	stop = bare_value_end(begin, end, label->has_colon);
	label->value = label->with_words = without_punctuation(begin, stop);
	for (bool in_value = true; stop > begin && is_bare_word_next(stop, end, colons);) {
		in_value = in_value && rf_value_continues(begin, stop, end);
		stop = bare_value_end(stop + 1, end, label->has_colon);
		label->with_words = without_punctuation(begin, stop);
		if (in_value)
			label->value = label->with_words;
	}
	return stop;
}

/* Skips a word that is no label. Unlike rf_take_word() it stops after a comma, since a label may follow that. */
static inline const char *skip_word(const char *at, const char *end)
{
	struct rf_word word;
	if (*at != '"' && *at != '[' && *at != '(')
		return bare_value_end(at + 1, end, false);
	rf_take_word(&at, end, &word);
	return at;
}

bool rf_take_label(const char **at, const char *end, bool colons, struct rf_labelled_value *label)
{
	for (const char *begin = *at; begin < end;) {
		if (is_separator(*begin) || (*begin == '[' && label_length(begin + 1, end, false))) {
			begin++;
			continue;
		}
		size_t length = label_length(begin, end, colons);
		if (length == 0) {
			begin = skip_word(begin, end);
			continue;
		}
		const char *value = begin + length + 1;
		label->name = (struct rf_str){ begin, length };
		label->has_colon = value[-1] == ':';
		value += label->has_colon && value < end && *value == ' ' && !label_length(value + 1, end, colons);
		*at = take_value(value, end, colons, label);
		return true;
	}
	return false;
}

/* Words after a number or a dash are values with no label. */
static inline struct rf_str picked_value(const struct picked_label *picked, const struct rf_labelled_value *label)
{
	if (label->with_words.len == label->value.len || !picked->holds_spaces)
		return label->value;
	return strspn(label->value.ptr, G_CSET_DIGITS ".-") >= label->value.len ? label->value : label->with_words;
}

/*
 * A fast path for a line with just the usual labels, in their order, each with a plain or quoted value. Returns false
 * for any other line.
 */
static inline bool pick_usual(const struct labelled_layout *layout, const char *at, const char *end,
			      struct rf_str *values)
{
	while (at < end && (*at == ' ' || *at == '"'))
		at = (*at == '"' ? rf_find_closing_quote(at + 1, end) : at) + 1;
	for (const struct picked_label *picked = layout->labels; picked < layout->labels + layout->count; picked++) {
		values[picked->field] = (struct rf_str){ 0 };
		if (!picked->is_usual)
			continue;
		if (end - at <= (ptrdiff_t)picked->name.len + 1 ||
		    !rf_padded_equal(at, picked->text, picked->name.len + 1))
			return false;
		const char *begin = at + picked->name.len + 1;
		bool quoted = *begin == '"';
		const char *stop =
			quoted ? rf_find_closing_quote(begin + 1, end) : rf_find_either(begin, end, ' ', '=');
		values[picked->field] = rf_str_between(begin + quoted, stop);
		at = stop + quoted;
		if ((at < end && *at != ' ') ||
		    (!quoted && (*begin == '[' || *begin == '\'' || is_punctuation(stop[-1]))))
			return false;
		at++;
	}
	return at >= end;
}

__attribute__((flatten)) static int split_labelled(const rf_layout *base, struct rf_str record, size_t needed,
						   struct rf_split *into)
{
	const struct labelled_layout *layout = (const void *)base;
	int outcome = layout->known->split(layout->known, record, MIN(needed, layout->own_needed), into);
	if (outcome != RF_RECORD_READ || needed <= layout->known->names->len)
		return outcome;
	if (!layout->colons && pick_usual(layout, into->rest, rf_end(record), into->values))
		return RF_RECORD_READ;
	const struct picked_label *last = layout->labels + layout->count;
	for (const struct picked_label *picked = layout->labels; picked < last; picked++)
		into->values[picked->field] = (struct rf_str){ 0 };
	struct rf_labelled_value label;
	for (const char *at = into->rest; rf_take_label(&at, rf_end(record), layout->colons, &label);)
		for (const struct picked_label *picked = layout->labels; picked < last; picked++)
			if (picked->name.len == label.name.len && *picked->name.ptr == *label.name.ptr &&
			    rf_str_equal(picked->name, label.name) && !into->values[picked->field].ptr)
				into->values[picked->field] = picked_value(picked, &label);
	return RF_RECORD_READ;
}

static void clear_labelled(rf_layout *base)
{
	rf_layout_unref(((struct labelled_layout *)base)->known);
}

rf_layout *rf_labelled_layout(rf_layout *known, size_t own_needed, const struct rf_wanted_label *wanted, size_t count,
			      bool colons)
{
	struct labelled_layout *layout = rf_layout_new(sizeof(*layout) + count * sizeof(*layout->labels));
	layout->base.split = split_labelled;
	layout->base.clear = clear_labelled;
	layout->base.has_rest = true;
	layout->known = rf_layout_ref(known);
	layout->own_needed = own_needed;
	layout->count = count;
	layout->colons = colons;
	for (guint i = 0; i < known->names->len; i++)
		rf_layout_add(&layout->base, known->names->pdata[i]);
	for (size_t i = 0; i < count; i++) {
		size_t field = MIN(layout->base.names->len, RF_MAX_FIELDS);
		char *name = g_strdup(wanted[i].name);
		g_ptr_array_add(layout->base.names, name);
		layout->labels[i] =
			(struct picked_label){ rf_str_of(name), field, wanted[i].is_usual, wanted[i].holds_spaces };
		g_snprintf(layout->labels[i].text, sizeof(layout->labels[i].text), "%s=", name);
	}
	return &layout->base;
}
