/*
 * Reads and writes a policy's `callers` section, which gives each caller's tier, org and seats. The section is a map,
 * or the path of a CSV file with those columns.
 */
#include "log/layout/csv_file.h"
#include "log/text/number.h"
#include "policy/keys.h"

#define MOST_SEATS 1000000000

const struct rf_key rf_assignment_keys[] = {
	{ "tier", RF_KEY_TEXT, offsetof(rf_assignment, tier), "Its tier." },
	{ "org", RF_KEY_TEXT, offsetof(rf_assignment, org), "Its org, for limits per org." },
	{ "seats", RF_KEY_COUNT, offsetof(rf_assignment, seats), "Its seats, for limits with per_seat.",
	  .most = MOST_SEATS },
	{ NULL },
};

static const char *const caller_headings[] = { "caller", "key", "api_key", NULL };

struct columns {
	int caller, tier, org, seats;
};

static int first_column(const rf_csv *csv, const char *const *headings)
{
	int column = -1;
	for (; column < 0 && *headings; headings++)
		column = rf_csv_column(csv, *headings);
	return column;
}

/* 1.000 is a thousand in some countries and one in others, so it is refused, as are any three decimals. */
static bool read_seats(const char *cell, char decimal_mark, const rf_yaml *place, int64_t *seats, GError **error)
{
	const char *mark = strchr(cell, decimal_mark);
	bool is_ambiguous = mark && mark - cell <= 3 && strlen(mark + 1) == 3 && strspn(mark + 1, G_CSET_DIGITS) == 3;
	is_ambiguous |= strlen(cell) <= strlen("999.000") && g_str_has_suffix(cell, ".000");
	if (*cell && (is_ambiguous || !rf_read_cost(rf_str_of(cell), decimal_mark, seats) || *seats > MOST_SEATS))
		return rf_yaml_fail(place, error, "'%s' is not a number of seats (write digits only, up to a billion)",
				    cell);
	return true;
}

static bool check_caller(const char *caller, const rf_yaml *place, GError **error)
{
	if (!*caller)
		return rf_yaml_fail(place, error, "this row names no caller (fill it in, or delete the row)");
	if (strstr(caller, "E+") && g_regex_match_simple("^[0-9][.,][0-9]+E\\+[0-9]+$", caller, G_REGEX_RAW, 0))
		return rf_yaml_fail(place, error,
				    "a spreadsheet has rounded the caller to %s (format the column as text)", caller);
	return true;
}

static bool read_row(rf_policy *policy, const rf_csv *csv, size_t row, struct columns columns, GError **error)
{
	rf_yaml place = { .file = policy->callers_file, .line = rf_csv_line(csv, row) };
	const char *caller = rf_csv_cell(csv, row, columns.caller), *org = rf_csv_cell(csv, row, columns.org);
	const char *tier = rf_policy_tier_spelling(policy, rf_csv_cell(csv, row, columns.tier));
	int64_t seats = RF_ABSENT;
	if (!check_caller(caller, &place, error) ||
	    !read_seats(rf_csv_cell(csv, row, columns.seats), rf_csv_decimal_mark(csv), &place, &seats, error))
		return false;
	org = *org ? org : NULL;
	const rf_assignment *earlier = rf_policy_assignment(policy, caller);
	if (earlier)
		return (g_strcmp0(earlier->tier, tier) == 0 && g_strcmp0(earlier->org, org) == 0 &&
			earlier->seats == seats) ||
		       rf_yaml_fail(&place, error,
				    "this caller has other values on line %" G_GINT64_FORMAT " (keep one row)",
				    earlier->line);
	rf_assignment *assignment = rf_policy_assign(policy, caller, tier);
	assignment->org = g_strdup(org);
	assignment->seats = seats;
	assignment->line = place.line;
	return true;
}

static char *path_beside(const char *file, const char *path)
{
	g_autofree char *folder = g_path_get_dirname(file);
	return g_path_is_absolute(path) || strcmp(folder, ".") == 0 ? g_strdup(path)
								    : g_build_filename(folder, path, NULL);
}

static bool read_csv(const rf_yaml *node, rf_policy *policy, GError **error)
{
	policy->callers_file = path_beside(policy->file, node->text);
	g_autoptr(rf_csv) csv = rf_csv_read(policy->callers_file, caller_headings, error);
	if (!csv)
		return false;
	struct columns columns = {
		.caller = first_column(csv, caller_headings),
		.tier = first_column(csv, (const char *[]){ "tier", "plan", NULL }),
		.org = first_column(csv, (const char *[]){ "org", "organization", "organisation", NULL }),
		.seats = rf_csv_column(csv, "seats"),
	};
	if (columns.tier < 0 && columns.org < 0 && columns.seats < 0)
		return rf_fail_at(error, policy->callers_file, 0, "no column is headed tier, org or seats");
	policy->callers_file_has_keys = rf_csv_column(csv, "caller") < 0;
	for (size_t row = 0; row < rf_csv_rows(csv); row++)
		if (!read_row(policy, csv, row, columns, error))
			return false;
	return true;
}

bool rf_callers_read(const rf_yaml *node, void *policy, GError **error)
{
	if (node->kind == RF_YAML_SCALAR)
		return read_csv(node, policy, error);
	if (!rf_yaml_expect(node, RF_YAML_MAP, error))
		return false;
	for (size_t i = 0; i < rf_yaml_length(node); i++) {
		const rf_yaml *entry = rf_yaml_at(node, i);
		rf_assignment *assignment = rf_policy_assign(policy, entry->key, entry->text);
		assignment->line = entry->line;
		bool read = entry->children ? rf_keys_read(entry, rf_assignment_keys, assignment, error)
					    : rf_yaml_expect(entry, RF_YAML_SCALAR, error);
		if (!read)
			return false;
	}
	return true;
}

void rf_callers_write(rf_yaml *map, const char *name, const void *policy)
{
	const GPtrArray *callers = ((const rf_policy *)policy)->callers;
	rf_yaml *section = rf_yaml_add(map, name, rf_yaml_new(RF_YAML_MAP));
	for (guint i = 0; i < callers->len; i++) {
		const rf_assignment *assignment = callers->pdata[i];
		rf_yaml *entry;
		if (assignment->tier && !assignment->org && assignment->seats == RF_ABSENT) {
			entry = rf_yaml_add_text(section, assignment->caller, assignment->tier);
		} else {
			entry = rf_yaml_add(section, assignment->caller, rf_yaml_new(RF_YAML_MAP));
			entry->flow = true;
			rf_keys_write(entry, rf_assignment_keys, assignment, &(rf_assignment){ .seats = RF_ABSENT });
		}
		entry->comment = g_strdup(assignment->comment);
	}
}
