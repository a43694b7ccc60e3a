/*
 * Picks fields from a JSON record by their dotted paths, in one walk over the text and without building a tree. It also
 * accepts what nginx templates write: \xHH escapes, a missing value, unquoted words and zero-padded numbers. A walk
 * also records the record's shape (json_shape.h), by which later records with the same keys skip the walk.
 */
#include "log/layout/json_shape_batch.h"

#define LONGEST_PATH_BYTES 255

struct json_layout {
	rf_layout base;
	/* For each byte position in a dotted path, a bit for each wanted path that ends there, or has a dot there. */
	uint64_t ends_at[LONGEST_PATH_BYTES + 1], dot_at[LONGEST_PATH_BYTES + 1];
	uint64_t whole_arrays; /* the paths that end in [], which take a whole array. Others take its first element. */
	uint64_t serial; /* identifies the layout to cached shapes; its address could be reused */
	char paths[RF_MAX_JSON_PATHS][LONGEST_PATH_BYTES + 1 + 8]; /* padded, to be read 8 bytes at a time */
};

/* The state of one walk, which either picks the paths of `layout` or passes every field to `visit`. */
struct walk {
	const char *end;
	struct rf_arena *arena;
	bool too_deep;
	const struct json_layout *layout; /* NULL when visiting */
	struct rf_str *values;
	uint64_t filled;
	struct rf_json_shape *shape; /* learned while picking */
	void (*visit)(void *context, struct rf_str path, struct rf_str value); /* NULL when picking */
	void *context;
	char *path;
};

/* The position of a value within its record. */
struct position {
	uint64_t here, below; /* bit sets: the wanted paths that name the value, and those inside it */
	size_t path_bytes;
	unsigned depth;
	bool is_visited;
};

static inline const char *skip_space(const char *at, const char *end)
{
	while (at < end && (unsigned char)*at <= ' ')
		at++;
	return at;
}

static bool read_hex(const char *at, const char *end, int digits, gunichar *value)
{
	if (end - at < digits)
		return false;
	for (*value = 0; digits--; at++) {
		if (!g_ascii_isxdigit(*at))
			return false;
		*value = *value * 16 + (gunichar)g_ascii_xdigit_value(*at);
	}
	return true;
}

/* `at` is past the backslash. Returns the end of the escape. */
static const char *unescape_one(const char *at, const char *end, char **out)
{
	gunichar code, low;
	if (*at == 'x' && read_hex(at + 1, end, 2, &code)) {
		*(*out)++ = (char)code;
		return at + 3;
	}
	if (*at == 'u' && read_hex(at + 1, end, 4, &code)) {
		at += 5;
		/* A high and a low surrogate make one character. */
		if (code >> 10 == 0x36 && rf_str_starts(rf_str_between(at, end), RF_STR("\\u")) &&
		    read_hex(at + 2, end, 4, &low) && low >> 10 == 0x37) {
			code = 0x10000 + ((code & 0x3ff) << 10 | (low & 0x3ff));
			at += 6;
		}
		*out += g_unichar_to_utf8(code, *out);
		return at;
	}
	static const char letters[] = "bfnrt", controls[] = "\b\f\n\r\t";
	const char *letter = memchr(letters, *at, sizeof(letters) - 1);
	*(*out)++ = *(letter ? &controls[letter - letters] : at);
	return at + 1;
}

__attribute__((noinline)) struct rf_str rf_json_unescape(struct rf_str text, struct rf_arena *arena)
{
	char *begin = rf_arena_take(arena, text.len), *out = begin;
	for (const char *at = text.ptr, *end = rf_end(text); at < end;) {
		const char *backslash = rf_find(at, end, '\\');
		out = mempcpy(out, at, (size_t)(backslash - at));
		at = end - backslash > 1 ? unescape_one(backslash + 1, end, &out) : end;
	}
	return rf_str_between(begin, out);
}

/* Each walk_ function takes the value's first byte and returns its end, or NULL if the text is not JSON. */
static inline const char *walk_string(struct walk *walk, const char *at, bool wanted, struct rf_str *text)
{
	const char *stop = rf_find_either(++at, walk->end, '"', '\\');
	bool escaped = *stop == '\\';
	if (escaped)
		stop = rf_find_closing_quote(stop, walk->end);
	if (stop == walk->end)
		return NULL;
	*text = rf_str_between(at, stop);
	if (escaped && wanted)
		*text = rf_json_unescape(*text, walk->arena);
	return stop + 1;
}

static inline const char *walk_bare_value(const char *at, const char *end, struct rf_str *text)
{
	const char *begin = at;
	at += MIN(rf_count_few_digits(at), (size_t)(end - at));
	while (at < end && (g_ascii_isalnum(*at) || *at == '.' || *at == '-' || *at == '+'))
		at++;
	*text = rf_str_between(begin, at);
	if (rf_str_equal(*text, RF_STR("null")))
		text->len = 0;
	return at;
}

static inline void fill(struct rf_str *values, uint64_t paths, struct rf_str text)
{
	for (; paths; paths &= paths - 1)
		values[__builtin_ctzll(paths)] = text;
}

/* Stores `text` for those of `paths` that have no value yet, and returns that subset. */
static inline uint64_t fill_once(struct walk *walk, uint64_t paths, struct rf_str text)
{
	paths &= ~walk->filled;
	walk->filled |= paths;
	fill(walk->values, paths, text);
	return paths;
}

static inline struct position position_of_member(struct walk *walk, const struct position *object, struct rf_str key)
{
	size_t start = object->path_bytes + (object->depth > 0), stop = start + key.len;
	struct position member = { .path_bytes = stop, .depth = object->depth + 1 };
	if (stop > LONGEST_PATH_BYTES)
		return member;
	if (object->is_visited) {
		walk->path[object->path_bytes] = '.';
		memcpy(walk->path + start, key.ptr, key.len);
		member.is_visited = true;
	}
	const struct json_layout *layout = walk->layout;
	if (!object->below)
		return member;
	uint64_t alike = object->below & (layout->ends_at[stop] | layout->dot_at[stop]), equal = 0;
	for (; alike; alike &= alike - 1) {
		const char *path = layout->paths[__builtin_ctzll(alike)] + start;
		if (!((rf_word_at(path) ^ rf_word_at(key.ptr)) & rf_word_mask(key.len)) &&
		    (key.len <= 8 || memcmp(path, key.ptr, key.len) == 0))
			equal |= alike & -alike;
	}
	member.here = equal & layout->ends_at[stop];
	member.below = equal & layout->dot_at[stop];
	return member;
}

static const char *walk_object(struct walk *walk, const char *at, const struct position *position);
static const char *walk_array(struct walk *walk, const char *at, const struct position *position);

static inline const char *walk_value(struct walk *walk, const char *at, const struct position *position)
{
	const char *begin = at;
	struct rf_str text = { at, 0 };
	if (at == walk->end)
		return NULL;
	if (*at == '"') {
		at = walk_string(walk, at, position->here || position->is_visited, &text);
	} else if (*at == '{' || *at == '[') {
		walk->too_deep = position->depth >= RF_MAX_NESTING;
		if (walk->too_deep)
			return NULL;
		at = *at == '{' ? walk_object(walk, at, position) : walk_array(walk, at, position);
		if (position->here)
			walk->shape->empty_paths |= fill_once(walk, position->here, text);
		return at;
	} else {
		at = walk_bare_value(at, walk->end, &text);
	}
	if (walk->shape && at)
		rf_shape_add(walk->shape, rf_str_between(begin, at), fill_once(walk, position->here, text));
	if (position->is_visited && at)
		walk->visit(walk->context, (struct rf_str){ walk->path, position->path_bytes }, text);
	return at;
}

static const char *walk_array(struct walk *walk, const char *at, const struct position *position)
{
	const char *begin = at;
	uint64_t whole = position->here ? position->here & walk->layout->whole_arrays : 0;
	at = skip_space(at + 1, walk->end);
	struct position element = { position->here & ~whole, 0, position->path_bytes, position->depth + 1,
				    position->is_visited && *at != '{' };
	for (;; at = skip_space(at + 1, walk->end)) {
		at = walk_value(walk, at, &element);
		if (!at || (at = skip_space(at, walk->end)) == walk->end)
			return NULL;
		if (*at != ',')
			break;
		element = (struct position){ .depth = element.depth };
	}
	if (fill_once(walk, whole, rf_str_between(begin, at + 1)))
		walk->shape->learned_to = NULL; /* A shape cannot pick a whole array, so this one is not cached. */
	return *at == ']' ? at + 1 : NULL;
}

/* Walks the object that a string holds. A shape cannot do that, so none is kept, even if this value is no string. */
__attribute__((noinline)) static const char *walk_metadata(struct walk *walk, const char *at,
							   const struct position *position)
{
	if (position->below)
		walk->shape->learned_to = NULL;
	if (at == walk->end || *at != '"' || at[1] != '{' || !(position->below || position->is_visited))
		return walk_value(walk, at, position);
	struct rf_str text;
	const char *end = walk->end, *after = walk_string(walk, at, true, &text);
	if (!after)
		return NULL;
	walk->end = rf_end(text);
	walk_value(walk, text.ptr, position);
	walk->end = end;
	return after;
}

static const char *walk_object(struct walk *walk, const char *at, const struct position *position)
{
	const char *end = walk->end;
	for (at = skip_space(at + 1, end); at < end && *at == '"'; at = skip_space(at + 1, end)) {
		struct rf_str key;
		at = walk_string(walk, at, true, &key);
		if (!at || (at = skip_space(at, end)) == end || *at != ':')
			return NULL;
		struct position member = position_of_member(walk, position, key);
		at = skip_space(at + 1, end);
		bool is_metadata = position->depth == 0 && *at != '{' && rf_str_equal(key, RF_STR("metadata"));
		at = G_UNLIKELY(is_metadata) ? walk_metadata(walk, at, &member) : walk_value(walk, at, &member);
		if (!at || (at = skip_space(at, end)) == end)
			return NULL;
		if (*at != ',')
			break;
	}
	return at < end && *at == '}' ? at + 1 : NULL;
}

static int walk_record(struct walk *walk, struct rf_str record, struct position top)
{
	walk->end = rf_end(record);
	const char *at = skip_space(record.ptr, walk->end);
	at = at < walk->end && *at == '{' ? walk_object(walk, at, &top) : NULL;
	if (at && skip_space(at, walk->end) == walk->end)
		return RF_RECORD_READ;
	return walk->too_deep ? RF_FLAW_NESTING : RF_FLAW_SHAPE;
}

/* Returns the end of the string or bare value at `at`, or NULL. */
static inline const char *take_scalar(const char *at, const char *end, uint64_t paths, struct rf_str *values,
				      struct rf_arena *arena)
{
	struct walk walk = { end, arena };
	struct rf_str text;
	at = at < end && *at == '"' ? walk_string(&walk, at, paths, &text) : walk_bare_value(at, end, &text);
	if (at)
		fill(values, paths, text);
	return at;
}

/* If the record has this shape, fills the values as a full walk would and returns true. */
static inline bool match_shape(const struct rf_json_shape *shape, struct rf_str record, struct rf_split *into)
{
	const char *at = record.ptr, *end = rf_end(record);
	const struct rf_shape_step *step = shape->steps, *last = step + shape->value_count;
	for (; step < last; step++)
		if (!(at = rf_shape_skip_prefix(shape, step, at, end)) ||
		    !(at = take_scalar(at, end, step->paths, into->values, &into->arena)))
			return false;
	fill(into->values, shape->empty_paths, (struct rf_str){ record.ptr, 0 });
	return rf_shape_skip_prefix(shape, last, at, end) == end;
}

__attribute__((noinline)) static int walk_and_learn(struct walk *walk, struct rf_str record)
{
	rf_shape_begin(walk->shape, record.ptr);
	int outcome = walk_record(walk, record, (struct position){ .below = UINT64_MAX });
	if (outcome == RF_RECORD_READ)
		rf_shape_end(walk->shape, rf_end(record), walk->layout->serial);
	return outcome;
}

static struct rf_json_shape *shape_of(const struct json_layout *layout, struct rf_split *split)
{
	return &split->shapes[layout->serial % G_N_ELEMENTS(split->shapes)];
}

__attribute__((flatten)) static int split_json(const rf_layout *base, struct rf_str record, size_t needed,
					       struct rf_split *into)
{
	(void)needed;
	const struct json_layout *layout = (const void *)base;
	struct rf_json_shape *shape = shape_of(layout, into);
	size_t values_bytes = base->names->len * sizeof(*into->values);
	memset(into->values, 0, values_bytes);
	if (shape->layout_serial == layout->serial && match_shape(shape, record, into))
		return RF_RECORD_READ;
	memset(into->values, 0, values_bytes);
	struct walk walk = { .arena = &into->arena, .layout = layout, .values = into->values, .shape = shape };
	return walk_and_learn(&walk, record);
}

/* fill() in `count` records of `width` values. Record i gets `from[i * from_width]`. */
static void fill_in_all(struct rf_str *values, size_t count, size_t width, uint64_t paths, const struct rf_str *from,
			size_t from_width)
{
	for (size_t path = 0; path < width && paths >> path; path++)
		for (size_t i = 0; paths >> path & 1 && i < count; i++)
			values[i * width + path] = from[i * from_width];
}

/* One step of match_shape() in each record of the set. Returns those that still match. */
__attribute__((flatten, noinline)) static rf_record_set
match_step_in_all(struct rf_record_cursors *cursors, rf_record_set set, const struct rf_json_shape *shape,
		  const struct rf_shape_step *step, struct rf_split *into, size_t width)
{
	struct rf_str discarded, *values = step->paths ? into->values + __builtin_ctzll(step->paths) : &discarded;
	rf_record_set unusual = set & rf_shape_take_usual(shape, step, cursors, values, step->paths ? width : 0);
	fill_in_all(into->values, cursors->count, width, step->paths & (step->paths - 1), values, width);
	RF_EACH_RECORD (i, unusual) {
		const char *end = cursors->end[i], *at = rf_shape_skip_prefix(shape, step, cursors->at[i], end);
		at = at ? take_scalar(at, end, step->paths, into->values + i * width, &into->arena) : NULL;
		cursors->at[i] = at ? at : end;
		set ^= at ? 0 : RF_RECORD_BIT(i);
	}
	return set;
}

static rf_record_set split_usual_json(const rf_layout *base, const struct rf_str *records, rf_record_set set,
				      size_t needed, struct rf_split *into)
{
	(void)needed;
	const struct json_layout *layout = (const void *)base;
	const struct rf_json_shape *shape = shape_of(layout, into);
	const size_t width = base->names->len;
	if (!set || shape->layout_serial != layout->serial)
		return 0;
	struct rf_record_cursors cursors;
	rf_record_cursors_start(&cursors, records, set);
	const struct rf_shape_step *step = shape->steps, *last = step + shape->value_count;
	uint64_t filled = 0;
	for (; step < last && set; step++) {
		set = match_step_in_all(&cursors, set, shape, step, into, width);
		filled |= step->paths;
	}
	fill_in_all(into->values, cursors.count, width, ~filled, &(struct rf_str){ 0 }, 0);
	RF_EACH_RECORD (i, set) {
		fill(into->values + i * width, shape->empty_paths, (struct rf_str){ records[i].ptr, 0 });
		if (rf_shape_skip_prefix(shape, last, cursors.at[i], cursors.end[i]) != cursors.end[i])
			set ^= RF_RECORD_BIT(i);
	}
	return set;
}

int rf_json_visit(struct rf_str record, struct rf_arena *arena, rf_visit_field *visit, void *context)
{
	char path[LONGEST_PATH_BYTES + 1];
	struct walk walk = { .arena = arena, .visit = visit, .context = context, .path = path };
	return walk_record(&walk, record, (struct position){ .is_visited = true });
}

rf_layout *rf_json_layout(const char *const *paths, size_t count)
{
	g_assert(count <= RF_MAX_JSON_PATHS);
	struct json_layout *layout = rf_layout_new(sizeof(*layout));
	static _Atomic uint64_t layouts_made;
	layout->serial = ++layouts_made;
	layout->base.split = split_json;
	layout->base.split_usual = split_usual_json;
	for (size_t index = 0; index < count; index++) {
		rf_layout_add(&layout->base, paths[index]);
		uint64_t bit = UINT64_C(1) << index;
		bool whole = g_str_has_suffix(paths[index], "[]");
		size_t length = strlen(paths[index]) - (whole ? 2 : 0);
		if (length > LONGEST_PATH_BYTES)
			continue;
		memcpy(layout->paths[index], paths[index], length);
		layout->whole_arrays |= whole ? bit : 0;
		layout->ends_at[length] |= bit;
		for (size_t offset = 0; offset < length; offset++)
			layout->dot_at[offset] |= paths[index][offset] == '.' ? bit : 0;
	}
	return &layout->base;
}
