/*
 * The commands shard-read, shard-run and shard-merge, which ratefit-spark calls to spread a command over many
 * processes. Each runs the job's own command up to its next step (shard/step.h).
 */
#include "cli/call.h"
#include "cli/commands.h"
#include "shard/step.h"

#include <cJSON.h>

static const char *const splittable[] = { "audit", "simulate", "sweep", "check", "recommend", NULL };

/* Returns RF_EXIT_PAUSED if the command stopped at its step, and otherwise the command's exit code. */
static enum rf_exit run_step(rf_step *step, GError **error)
{
	const char *const *words = (const char *const *)step->job->command;
	if (!g_strv_contains(splittable, words[0])) {
		rf_fail(error, "'%s' does not run on shards (try audit, simulate, sweep, check or recommend)",
			words[0]);
		return RF_EXIT_ERROR;
	}
	g_autoptr(rf_call) call = rf_call_new(rf_command_find(words[0], NULL), words + 1, error);
	if (!call)
		return RF_EXIT_ERROR;
	if (rf_call_has(call, "decisions")) {
		rf_fail(error,
			"--decisions lists all requests in one order of time, which shards cannot (use ratefit alone)");
		return RF_EXIT_ERROR;
	}
	call->step = step;
	enum rf_exit code = rf_call_run(call, error);
	if (!g_error_matches(*error, RF_ERROR, RF_ERROR_PAUSED))
		return code;
	g_clear_error(error);
	return RF_EXIT_PAUSED;
}

/* Loads the job that the first operand names. At least one file must follow it. */
static rf_job *load_job(const rf_call *call, GError **error)
{
	const char *const *operands = rf_call_operands(call);
	if (operands[0] && operands[1])
		return rf_job_load(operands[0], error);
	rf_fail(error, "%s takes %s", call->command->name, call->command->operands);
	return NULL;
}

static enum rf_exit do_part(rf_step *step, GError **error)
{
	enum rf_exit code = run_step(step, error);
	if (code == RF_EXIT_DONE || code == RF_EXIT_MISSED)
		rf_fail(error, "the job has no step left (shard-merge prints its answer)");
	return code == RF_EXIT_PAUSED ? RF_EXIT_DONE : RF_EXIT_ERROR;
}

static enum rf_exit run_read(rf_call *call, GError **error)
{
	g_autoptr(rf_job) job = load_job(call, error);
	if (job && job->piece_count == 0)
		rf_fail(error, "the job has no pieces yet (give shard-merge --shards and --pieces)");
	int64_t number = 0;
	if (!job || *error || !rf_call_count(call, "piece", 0, job->piece_count - 1, &number, error))
		return RF_EXIT_ERROR;
	const char *const *paths = rf_call_operands(call) + 1;
	g_autofree const char **names = g_memdup2(paths, (g_strv_length((char **)paths) + 1) * sizeof(*paths));
	const char **name = names;
	for (const struct rf_given *given = rf_call_given(call); given->name && *name; given++)
		if (g_str_equal(given->name, "name"))
			*name++ = given->value;
	g_auto(rf_step) step = {
		RF_STEP_READ, job, { (uint32_t)number, paths, names }, .output = rf_call_output(call)
	};
	return do_part(&step, error);
}

static enum rf_exit run_shard(rf_call *call, GError **error)
{
	g_autoptr(rf_job) job = load_job(call, error);
	int64_t shard = 0;
	if (!job || !rf_call_count(call, "shard", 0, (int64_t)job->shard_count - 1, &shard, error))
		return RF_EXIT_ERROR;
	g_auto(rf_step) step = { RF_STEP_RUN, job, .shard = (uint32_t)shard, .parts = rf_call_operands(call) + 1,
				 .output = rf_call_output(call) };
	return do_part(&step, error);
}

static void write_next(const rf_step *step, FILE *stream)
{
	cJSON *next = cJSON_CreateObject();
	cJSON_AddStringToObject(next, "step", step->inputs ? "read" : "run");
	cJSON *inputs = cJSON_AddArrayToObject(next, "inputs"), *together = cJSON_AddArrayToObject(next, "together");
	for (guint i = 0; step->inputs && i < step->inputs->len; i++) {
		const struct rf_listed_input *file = step->inputs->pdata[i];
		cJSON *input = cJSON_CreateObject();
		cJSON_AddStringToObject(input, "name", file->name);
		cJSON_AddNumberToObject(input, "bytes", (double)file->size_bytes);
		cJSON_AddItemToArray(inputs, input);
	}
	for (guint i = 0; i < step->job->together->len; i++) {
		char **names = step->job->together->pdata[i];
		cJSON_AddItemToArray(together,
				     cJSON_CreateStringArray((const char *const *)names, (int)g_strv_length(names)));
	}
	char *text = cJSON_Print(next);
	(void)fprintf(stream, "%s\n", text);
	cJSON_free(text);
	cJSON_Delete(next);
}

static bool set_shards_and_pieces(const rf_call *call, rf_job *job, GError **error)
{
	int64_t shards = job->shard_count, pieces = job->piece_count;
	if (!rf_call_count(call, "shards", 1, RF_MOST_SHARDS, &shards, error) ||
	    !rf_call_count(call, "pieces", 1, INT32_MAX, &pieces, error))
		return false;
	if (shards != job->shard_count || pieces != job->piece_count)
		rf_job_start_over(job);
	job->shard_count = (uint32_t)MAX(shards, 1);
	job->piece_count = (uint32_t)pieces;
	return true;
}

static bool list_parts(const rf_call *call, GStrv *parts, GError **error)
{
	const char *folder = rf_call_value(call, "parts");
	if (!folder)
		return true;
	g_autoptr(GDir) listing = g_dir_open(folder, 0, error);
	g_autoptr(GStrvBuilder) paths = g_strv_builder_new();
	for (const char *name; listing && (name = g_dir_read_name(listing));) {
		g_autofree char *path = g_build_filename(folder, name, NULL);
		g_strv_builder_add(paths, path);
	}
	*parts = g_strv_builder_end(paths);
	return listing != NULL;
}

static bool save_job(const rf_job *job, const char *path, GError **error)
{
	g_autoptr(rf_output) output = rf_output_open(path, error);
	if (output)
		rf_job_write(job, rf_output_stream(output));
	return output && rf_output_finish(output, error) && rf_output_commit(output, error);
}

static enum rf_exit run_merge(rf_call *call, GError **error)
{
	const char *const *operands = rf_call_operands(call), *next_path = rf_call_value(call, "next");
	if (!operands[0]) {
		rf_fail(error, "shard-merge takes %s", call->command->operands);
		return RF_EXIT_ERROR;
	}
	g_autoptr(rf_job) job = operands[1] ? rf_job_new(operands + 1) : rf_job_load(operands[0], error);
	g_auto(GStrv) parts = NULL;
	if (!job || !set_shards_and_pieces(call, job, error) || !list_parts(call, &parts, error))
		return RF_EXIT_ERROR;
	g_auto(rf_step) step = { RF_STEP_MERGE, job, .parts = (const char *const *)parts };
	enum rf_exit code = run_step(&step, error);
	if (code != RF_EXIT_PAUSED)
		return code;
	FILE *next = next_path ? rf_call_create(call, next_path, error) : rf_call_output(call);
	if (!next || !save_job(job, operands[0], error))
		return RF_EXIT_ERROR;
	write_next(&step, next);
	return RF_EXIT_PAUSED;
}

const struct rf_command rf_command_shard_read = {
	.name = "shard-read",
	.operands = "JOB LOG... --piece N -o FRAMES",
	.summary = "turn logs into compact blocks by shard",
	.description =
		"Reads one piece of a job's input, and writes its requests as frames for each shard, and its census.",
	.examples = (const char *const[]){ "ratefit shard-read job access.log.gz --piece 0 -o frames", NULL },
	.options = (const struct rf_option *const[]){ (const struct rf_option[]){
							      { "piece", "N", "the piece's number, from 0" },
							      { "name", "NAME",
								"what to call each LOG in results, in order", true },
							      { NULL } },
						      NULL },
	.is_for_programs = true,
	.run = run_read,
};

const struct rf_command rf_command_shard_run = {
	.name = "shard-run",
	.operands = "JOB BLOCKS... --shard N -o PARTIAL",
	.summary = "turn a shard's blocks into a partial result",
	.description = "Runs the job's next pass on the blocks of one shard, which may come in any order.",
	.examples = (const char *const[]){ "ratefit shard-run job blocks-3 --shard 3 -o parts/3", NULL },
	.options =
		(const struct rf_option *const[]){
			(const struct rf_option[]){ { "shard", "N", "the shard's number, from 0" }, { NULL } }, NULL },
	.is_for_programs = true,
	.run = run_shard,
};

const struct rf_command rf_command_shard_merge = {
	.name = "shard-merge",
	.operands = "JOB [-- COMMAND INPUT... OPTIONS]",
	.summary = "turn partial results into the answer",
	.description =
		"Begins a job if a command is given, and otherwise merges parts into it. If more is needed, it says "
		"what as JSON and exits 3. Otherwise it prints the command's result, and exits as the command does.",
	.examples = (const char *const[]){ "ratefit shard-merge job -- audit logs --json",
					   "ratefit shard-merge job --shards 8 --pieces 30",
					   "ratefit shard-merge job --parts parts --next next.json", NULL },
	.options =
		(const struct rf_option *const[]){
			(const struct rf_option[]){
				{ "shards", "N", "how many shards to split callers into" },
				{ "pieces", "N", "how many runs of shard-read the logs are given to" },
				{ "parts", "FOLDER", "every piece's census, or every shard's partial result" },
				{ "next", "FILE", "where to say what comes next, instead of standard output" },
				{ NULL } },
			NULL },
	.is_for_programs = true,
	.run = run_merge,
};
