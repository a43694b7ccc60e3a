/*
 * Builds gnuplot scripts from the templates in reports/plots, runs gnuplot, and splits its output into one SVG
 * element for each plot.
 */
#include "render/plot.h"

#include "base/embedded.h"
#include "render/text.h"
#include "render/value.h"

#include <errno.h>
#include <glib/gstdio.h>
#include <sys/wait.h>
#include <unistd.h>

#define LONGEST_NAME_CELLS 14
#define LEAST_PLOTS_A_RUN 5 /* gnuplot takes as long to start as to draw three */
#define SVG_END "</svg>"

struct script {
	GString *text;
	GPtrArray *names; /* by placeholder, ready for XML */
	const struct rf_render_options *options;
};

static void drawing_free(void *data)
{
	struct rf_drawing *drawing = data;
	g_free(drawing->name);
	g_free(drawing->svg);
	g_free(drawing);
}

static void add_drawing(rf_node *plot, GPtrArray *drawings)
{
	unsigned number = 1;
	for (guint i = 0; i < drawings->len; i++)
		number += g_str_equal(((struct rf_drawing *)drawings->pdata[i])->node->plot, plot->plot);
	struct rf_drawing drawing = { plot, g_strdup_printf("%s-%u", plot->plot, number) };
	g_ptr_array_add(drawings, g_memdup2(&drawing, sizeof(drawing)));
}

static void find_plots(rf_node *node, GPtrArray *drawings)
{
	if (node->plot)
		add_drawing(node, drawings);
	for (guint i = 0; node->children && i < node->children->len; i++)
		if (((rf_node *)node->children->pdata[i])->label)
			find_plots(node->children->pdata[i], drawings);
}

void rf_hide_plots(rf_node *result)
{
	if (result->plot)
		g_clear_pointer(&result->label, g_free);
	for (guint i = 0; result->children && i < result->children->len; i++)
		rf_hide_plots(result->children->pdata[i]);
}

static int64_t add_placeholder(struct script *script, struct rf_value value)
{
	g_autoptr(GString) name = g_string_new(NULL);
	rf_append_words(name, value, script->options);
	rf_cut_text(name, LONGEST_NAME_CELLS);
	g_ptr_array_add(script->names, g_markup_escape_text(name->str, -1));
	return script->names->len - 1;
}

/* A time is written as seconds of local time, since gnuplot labels its axes in UTC. */
static void append_number(struct script *script, struct rf_value value)
{
	if (value.type == RF_NULL) {
		g_string_append(script->text, "NaN");
		return;
	}
	if (value.type == RF_TEXT || value.type == RF_CALLER)
		value = rf_count(add_placeholder(script, value));
	else if (value.type == RF_TIME)
		value = rf_duration(rf_zone_to_local(script->options->zone, value.integer));
	else if (value.type == RF_FLAG)
		value = rf_count(value.integer);
	char digits[RF_NUMBER_BYTES];
	g_string_append_len(script->text, digits, rf_put_number(digits, value) - digits);
}

static void append_block(struct script *script, const char *key, const struct rf_table *table)
{
	g_string_append_printf(script->text, "$%s << EOD\n", key);
	for (size_t row = 0; row < table->row_count; row++) {
		for (size_t column = 0; column < table->column_count; column++) {
			append_number(script, rf_table_cell(table, row, column));
			g_string_append_c(script->text, column + 1 < table->column_count ? ' ' : '\n');
		}
	}
	g_string_append(script->text, "EOD\n");
}

static void append_plot(struct script *script, const rf_node *plot)
{
	g_string_append(script->text, rf_embedded("reports/plots/common.gp"));
	for (guint i = 0; i < plot->children->len; i++) {
		const rf_node *child = plot->children->pdata[i];
		if (child->key && child->kind == RF_TABLE) {
			append_block(script, child->key, &child->table);
		} else if (child->key && child->kind == RF_SCALAR) {
			g_string_append_printf(script->text, "%s = real(", child->key);
			append_number(script, child->value);
			g_string_append(script->text, ")\n");
		}
	}
	g_autofree char *path = g_strdup_printf("reports/plots/%s.gp", plot->plot);
	g_string_append_printf(script->text, "%sunset output\n", rf_embedded(path));
}

/* One run of gnuplot. What it prints goes to files, so that several can run while nothing reads them. */
struct run {
	char *script_path, *output_path, *messages_path;
	GPid process;
	int status;
};

static void remove_file(char *path)
{
	if (path)
		g_unlink(path);
	g_free(path);
}

static void clear_run(void *data)
{
	struct run *run = data;
	remove_file(run->script_path);
	remove_file(run->output_path);
	remove_file(run->messages_path);
}

/* The -d flag stops gnuplot from reading the user's start-up file. */
static bool start_run(struct run *run, char *program, const char *script, GError **error)
{
	g_auto(GStrv) environment = g_environ_setenv(g_get_environ(), "LC_ALL", "C", true);
	int script_file = g_file_open_tmp("ratefit-XXXXXX.gp", &run->script_path, error);
	int output = script_file < 0 ? -1 : g_file_open_tmp("ratefit-XXXXXX.svg", &run->output_path, error);
	int messages = output < 0 ? -1 : g_file_open_tmp("ratefit-XXXXXX.txt", &run->messages_path, error);
	bool started = messages >= 0 &&
		       g_file_set_contents_full(run->script_path, script, -1, G_FILE_SET_CONTENTS_NONE, 0600, error) &&
		       g_spawn_async_with_fds(NULL, (char *[]){ program, "-d", run->script_path, NULL }, environment,
					      G_SPAWN_LEAVE_DESCRIPTORS_OPEN | G_SPAWN_DO_NOT_REAP_CHILD, NULL, NULL,
					      &run->process, -1, output, messages, error);
	const int files[] = { script_file, output, messages };
	for (size_t i = 0; i < G_N_ELEMENTS(files) && files[i] >= 0; i++)
		close(files[i]);
	return started;
}

static void wait_for(struct run *run)
{
	if (run->process)
		(void)TEMP_FAILURE_RETRY(waitpid(run->process, &run->status, 0));
}

static bool append_output(const struct run *run, GString *output, GError **error)
{
	bool succeeded = g_spawn_check_wait_status(run->status, NULL);
	g_autofree char *text = NULL;
	if (!g_file_get_contents(succeeded ? run->output_path : run->messages_path, &text, NULL, error))
		return false;
	if (succeeded)
		return g_string_append(output, text);
	const char *last_line = strrchr(g_strstrip(text), '\n');
	return rf_fail(error, "gnuplot failed: %s (it must be version 5.4 or later)", last_line ? last_line + 1 : text);
}

/* Runs the scripts at the same time, and returns what they print, in order. */
static char *draw(const GPtrArray *scripts, GError **error)
{
	g_autofree char *program = g_find_program_in_path("gnuplot");
	if (!program) {
		rf_fail(error,
			"gnuplot is not installed (install gnuplot-nox on Debian and Ubuntu, gnuplot elsewhere)");
		return NULL;
	}
	g_autoptr(GArray) runs = g_array_set_size(g_array_new(false, true, sizeof(struct run)), scripts->len);
	g_array_set_clear_func(runs, clear_run);
	bool is_drawn = true;
	for (guint i = 0; is_drawn && i < runs->len; i++)
		is_drawn = start_run(&g_array_index(runs, struct run, i), program, scripts->pdata[i], error);
	GString *output = g_string_new(NULL);
	for (guint i = 0; i < runs->len; i++) {
		wait_for(&g_array_index(runs, struct run, i));
		is_drawn = is_drawn && append_output(&g_array_index(runs, struct run, i), output, error);
	}
	return g_string_free(output, !is_drawn);
}

struct svg_cleanup {
	const GPtrArray *names;
	const char *id_prefix;
};

/*
 * Matches what is removed from gnuplot's SVG (titles, descriptions, empty groups and unused ids), the ids that need a
 * prefix because they repeat in every plot (group 1), and the placeholders for text (group 2).
 */
#define SVG_CLEANUP_PATTERN                                                                   \
	"<title>[^<]*</title>|<desc>[^<]*</desc>|<g fill=[^>]*>\\s*</g>|id=\"gnuplot_\\w+\"|" \
	"\\b(gp(?:Pt|Pat|Dot)\\d*|textbox|greybox)\\b|NAME(\\d+)_"

static gboolean replace_match(const GMatchInfo *match, GString *out, void *context)
{
	const struct svg_cleanup *svg_cleanup = context;
	g_autofree char *id = g_match_info_fetch(match, 1);
	g_autofree char *placeholder = g_match_info_fetch(match, 2);
	guint64 index;
	if (id && *id)
		g_string_append_printf(out, "%s-%s", svg_cleanup->id_prefix, id);
	else if (placeholder && g_ascii_string_to_unsigned(placeholder, 10, 0, G_MAXUINT, &index, NULL) &&
		 index < svg_cleanup->names->len)
		g_string_append(out, svg_cleanup->names->pdata[index]);
	return false;
}

static bool split_drawings(const char *output, const GPtrArray *names, GPtrArray *drawings, GError **error)
{
	g_autoptr(GRegex) pattern = g_regex_new(SVG_CLEANUP_PATTERN, G_REGEX_RAW, 0, NULL);
	for (guint i = 0; i < drawings->len; i++) {
		struct rf_drawing *drawing = drawings->pdata[i];
		const char *begin = strstr(output, "<svg"), *end = begin ? strstr(begin, SVG_END) : NULL;
		if (!end)
			return rf_fail(error, "gnuplot drew %u of %u plots (it needs its svg terminal)", i,
				       drawings->len);
		output = end + strlen(SVG_END);
		drawing->svg = g_regex_replace_eval(pattern, begin, output - begin, 0, 0, replace_match,
						    &(struct svg_cleanup){ names, drawing->name }, error);
		if (!drawing->svg)
			return false;
	}
	return true;
}

GPtrArray *rf_draw_plots(rf_node *result, const struct rf_render_options *options, unsigned threads, GError **error)
{
	g_autoptr(GPtrArray) drawings = g_ptr_array_new_with_free_func(drawing_free);
	find_plots(result, drawings);
	g_autoptr(GPtrArray) scripts = g_ptr_array_new_with_free_func(g_free);
	g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
	guint run_count = CLAMP(drawings->len / LEAST_PLOTS_A_RUN, 1, threads);
	g_autoptr(GPtrArray) as_drawn = g_ptr_array_new();
	for (guint run = 0; run < run_count; run++) {
		struct script script = { g_string_new(NULL), names, options };
		/* Slow plots stand together, so the runs take turns. */
		for (guint i = run; i < drawings->len; i += run_count) {
			append_plot(&script, ((struct rf_drawing *)drawings->pdata[i])->node);
			g_ptr_array_add(as_drawn, drawings->pdata[i]);
		}
		g_ptr_array_add(scripts, g_string_free(script.text, false));
	}
	g_autofree char *output = draw(scripts, error);
	return output && split_drawings(output, names, as_drawn, error) ? g_steal_pointer(&drawings) : NULL;
}

void rf_write_svg(FILE *out, const struct rf_drawing *drawing)
{
	const char *content = strchr(drawing->svg, '>') + 1;
	(void)fprintf(out, "<svg class=\"alone\" width=\"480\"%.*s\n<style>\n%s</style>%s\n",
		      (int)(content - (drawing->svg + strlen("<svg"))), drawing->svg + strlen("<svg"),
		      rf_embedded("reports/plot.css"), content);
}
