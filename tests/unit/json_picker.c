/* Tests that the JSON field picker agrees with cJSON on random records, except that it keeps numbers as text. */
#include "log/layout/layout.h"

#include <cJSON.h>

#define RECORDS 6000
#define MOST_DEPTH 3

static const char *const paths[] = {
	"a", "ab", "é", "a.a", "a.ab", "ab.a.ab", "longer-than-a-word", "a.longer-than-a-ward"
};

#define PICK(random, list) (list)[g_rand_int_range(random, 0, (int)G_N_ELEMENTS(list))]

/* The layout of a record comes from one generator and its scalars from another, so that shapes can repeat. */
struct writer {
	GRand *shape, *values;
	GString *text;
};

static void write_space(const struct writer *writer)
{
	static const char *const spaces[] = { "", "", "", " ", "\t \r" };
	g_string_append(writer->text, PICK(writer->shape, spaces));
}

static void write_scalar(const struct writer *writer)
{
	static const char *const words[] = { "0",    "-12",   "0.250", "1.5E+3", "2e-05", "1700000000123456789",
					     "true", "false", "null" };
	static const char *const parts[] = { "k",
					     "\\\"",
					     "\\\\",
					     "\\/",
					     "\\n\\t\\b\\f\\r",
					     "\\u00e9",
					     "\\u20AC",
					     "\\ud83d\\ude00",
					     "é",
					     "},{",
					     "]:",
					     "null",
					     "a run of text that is over thirty-two bytes" };
	if (g_rand_boolean(writer->values)) {
		g_string_append(writer->text, PICK(writer->values, words));
		return;
	}
	g_string_append_c(writer->text, '"');
	for (int count = g_rand_int_range(writer->values, 0, 4); count > 0; count--)
		g_string_append(writer->text, PICK(writer->values, parts));
	g_string_append_c(writer->text, '"');
}

static void write_container(const struct writer *writer, bool is_object, int depth)
{
	static const char *const keys[] = { "\"a\"",
					    "\"a\"",
					    "\"\\u0061\"",
					    "\"ab\"",
					    "\"ab\"",
					    "\"A\"",
					    "\"\\u00e9\"",
					    "\"\"",
					    "\"longer-than-a-word\"",
					    "\"longer-than-a-ward\"" };
	g_string_append_c(writer->text, is_object ? '{' : '[');
	for (int count = g_rand_int_range(writer->shape, 0, 6); count > 0; count--) {
		write_space(writer);
		if (is_object) {
			g_string_append(writer->text, PICK(writer->shape, keys));
			write_space(writer);
			g_string_append_c(writer->text, ':');
			write_space(writer);
		}
		int kind = g_rand_int_range(writer->shape, depth < MOST_DEPTH ? 0 : 3, 7);
		if (kind < 3)
			write_container(writer, kind > 0, depth + 1);
		else
			write_scalar(writer);
		write_space(writer);
		g_string_append(writer->text, count > 1 ? "," : "");
	}
	g_string_append_c(writer->text, is_object ? '}' : ']');
}

static struct rf_str next_record(GRand *random, guint32 index, struct rf_arena *arena)
{
	g_autoptr(GRand) shape = g_rand_new_with_seed(index / 4);
	g_autoptr(GString) text = g_string_new("");
	write_container(&(struct writer){ shape, random, text }, true, 0);
	return rf_arena_copy(arena, (struct rf_str){ text->str, text->len });
}

/* The first value at a dotted path, in the order of the text. */
static const cJSON *look_up(const cJSON *object, const char *path)
{
	size_t length = strcspn(path, ".");
	for (const cJSON *member = cJSON_IsObject(object) ? object->child : NULL; member; member = member->next) {
		if (!rf_str_equal(rf_str_of(member->string), (struct rf_str){ path, length }))
			continue;
		const cJSON *found = path[length] ? look_up(member, path + length + 1) : member;
		if (found)
			return found;
	}
	return NULL;
}

static void assert_picked(struct rf_str picked, const cJSON *item)
{
	g_assert_true((picked.ptr != NULL) == (item != NULL));
	while (cJSON_IsArray(item))
		item = item->child;
	g_autofree char *text = g_strndup(picked.ptr ? picked.ptr : "", picked.len);
	if (cJSON_IsNumber(item))
		g_assert_cmpfloat(g_ascii_strtod(text, NULL), ==, item->valuedouble);
	else if (cJSON_IsBool(item))
		g_assert_cmpstr(text, ==, cJSON_IsTrue(item) ? "true" : "false");
	else
		g_assert_cmpstr(text, ==, cJSON_IsString(item) ? item->valuestring : "");
}

static void test_equals_cjson(void)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	g_autoptr(rf_layout) layout = rf_json_layout(paths, G_N_ELEMENTS(paths));
	g_autoptr(rf_split) split = rf_split_new(1);
	size_t filled = 0;
	for (guint32 index = 0; index < RECORDS; index++) {
		struct rf_str record = next_record(random, index, &split->arena);
		cJSON *tree = cJSON_ParseWithLength(record.ptr, record.len);
		g_assert_nonnull(tree);
		g_assert_cmpint(layout->split(layout, record, G_N_ELEMENTS(paths), split), ==, RF_RECORD_READ);
		for (size_t path = 0; path < G_N_ELEMENTS(paths); path++) {
			assert_picked(split->values[path], look_up(tree, paths[path]));
			filled += split->values[path].len > 0;
		}
		cJSON_Delete(tree);
		record.len = (size_t)g_rand_int_range(random, 0, (int)record.len);
		g_assert_cmpint(layout->split(layout, record, G_N_ELEMENTS(paths), split), ==, RF_FLAW_SHAPE);
		rf_arena_reset(&split->arena);
	}
	g_assert_cmpuint(filled, >, RECORDS / 2);
}

/* A cached shape must not change how a record is read, whether the record is whole or damaged. */
static void test_shapes_change_nothing(void)
{
	static const char damage[] = { '"', '\\', '{', '}', '[', ']', ',', ':', ' ', '7' };
	g_autoptr(GRand) random = g_rand_new_with_seed(2);
	g_autoptr(rf_layout) layout = rf_json_layout(paths, G_N_ELEMENTS(paths));
	g_autoptr(rf_split) primed = rf_split_new(1);
	for (guint32 index = 0; index < RECORDS; index++) {
		g_autoptr(rf_split) fresh = rf_split_new(1);
		struct rf_str record = next_record(random, index, &fresh->arena);
		if (index % 2)
			((char *)record.ptr)[g_rand_int_range(random, 0, (int)record.len)] = PICK(random, damage);
		int outcome = layout->split(layout, record, G_N_ELEMENTS(paths), fresh);
		g_assert_cmpint(layout->split(layout, record, G_N_ELEMENTS(paths), primed), ==, outcome);
		for (size_t path = 0; outcome == RF_RECORD_READ && path < G_N_ELEMENTS(paths); path++) {
			struct rf_str got = primed->values[path], expected = fresh->values[path];
			g_assert_true(!got.ptr == !expected.ptr);
			g_assert_true(rf_str_equal(got, expected));
		}
	}
}

/* The fast path takes a batch's records of the last shape, and reads them as a fresh walk does. */
static void test_usual_records(void)
{
	static const char damage[] = { '"', '\\', '{', '}', ',', ':', ' ', '7' };
	const size_t width = G_N_ELEMENTS(paths);
	g_autoptr(GRand) random = g_rand_new_with_seed(3);
	g_autoptr(rf_layout) layout = rf_json_layout(paths, width), other = rf_json_layout(paths, width);
	g_autoptr(rf_split) got = rf_split_new(RF_BATCH_RECORDS), expected = rf_split_new(1);
	int taken = 0;
	for (guint32 index = 0; index < RECORDS / 8; index++, rf_arena_reset(&got->arena)) {
		struct rf_str first = next_record(random, index, &got->arena), records[RF_BATCH_RECORDS];
		layout->split(layout, first, width, got);
		for (size_t i = 0; i < RF_BATCH_RECORDS; i++) {
			records[i] = rf_arena_copy(&got->arena, first);
			((char *)records[i].ptr)[g_rand_int_range(random, 0, (int)first.len)] = PICK(random, damage);
		}
		RF_EACH_RECORD (i, layout->split_usual(layout, records, UINT64_MAX, width, got)) {
			memset(expected->shapes, 0, sizeof(expected->shapes));
			g_assert_cmpint(other->split(other, records[i], width, expected), ==, RF_RECORD_READ);
			for (size_t path = 0; path < width; path++) {
				g_assert_true(!got->values[i * width + path].ptr == !expected->values[path].ptr);
				g_assert_true(rf_str_equal(got->values[i * width + path], expected->values[path]));
			}
			taken++;
		}
	}
	g_assert_cmpint(taken, >, RECORDS / 8);
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/json/equals-cjson", test_equals_cjson);
	g_test_add_func("/json/shapes-change-nothing", test_shapes_change_nothing);
	g_test_add_func("/json/usual-records", test_usual_records);
	return g_test_run();
}
