/* Saves and loads a job as one message (shard/message.h), and assigns callers to shards by a hash of their names. */
#include "shard/job.h"

#include "shard/internal.h"
#include "shard/message.h"

#include <xxhash.h>

#define SPEC_TYPE "(aaya(ayay)uua(ayay)aaay)"
#define JOB_TYPE "(" SPEC_TYPE "mva" RF_PARTIAL_TYPE ")"

rf_job *rf_job_new(const char *const *command)
{
	rf_job *job = g_new(rf_job, 1);
	*job = (rf_job){
		.command = g_strdupv((char **)command),
		.policies = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
		.leaders = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
		.together = g_ptr_array_new_with_free_func((GDestroyNotify)g_strfreev),
		.results = g_ptr_array_new_with_free_func((GDestroyNotify)g_variant_unref),
	};
	return job;
}

void rf_job_start_over(rf_job *job)
{
	g_clear_pointer(&job->metadata, g_variant_unref);
	g_ptr_array_set_size(job->results, 0);
}

void rf_job_free(rf_job *job)
{
	if (!job)
		return;
	rf_job_start_over(job);
	g_strfreev(job->command);
	g_hash_table_unref(job->policies);
	g_hash_table_unref(job->leaders);
	g_ptr_array_unref(job->together);
	g_ptr_array_unref(job->results);
	g_free(job);
}

/* The pairs are sorted by key, so that a fingerprint does not depend on the order of insertion. */
static GVariant *table_variant(GHashTable *table)
{
	GVariantBuilder pairs = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("a(ayay)"));
	g_autoptr(GList) keys = g_list_sort(g_hash_table_get_keys(table), (GCompareFunc)strcmp);
	for (const GList *key = keys; key; key = key->next)
		g_variant_builder_add(&pairs, "(^ay^ay)", key->data, g_hash_table_lookup(table, key->data));
	return g_variant_builder_end(&pairs);
}

static void fill_table(GHashTable *table, GVariantIter *pairs)
{
	for (char *key, *value; g_variant_iter_next(pairs, "(^ay^ay)", &key, &value);)
		g_hash_table_insert(table, key, value);
}

static GVariant *spec_variant(const rf_job *job)
{
	GVariantBuilder together = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("aaay"));
	for (guint i = 0; i < job->together->len; i++)
		g_variant_builder_add(&together, "^aay", job->together->pdata[i]);
	return g_variant_new("(^aay@a(ayay)uu@a(ayay)aaay)", job->command, table_variant(job->policies),
			     job->shard_count, job->piece_count, table_variant(job->leaders), &together);
}

static GVariant *job_variant(const rf_job *job)
{
	GVariant *results = g_variant_new_array(G_VARIANT_TYPE(RF_PARTIAL_TYPE), (GVariant **)job->results->pdata,
						job->results->len);
	return g_variant_new("(@" SPEC_TYPE "mv@a" RF_PARTIAL_TYPE ")", spec_variant(job), job->metadata, results);
}

static bool take_job(void *context, GVariant *body, G_GNUC_UNUSED GError **error)
{
	rf_job *job = context;
	g_autoptr(GVariantIter) policies = NULL, leaders = NULL, together = NULL, results = NULL;
	rf_job_start_over(job);
	g_strfreev(job->command);
	g_variant_get(body, "((^aaya(ayay)uua(ayay)aaay)mva" RF_PARTIAL_TYPE ")", &job->command, &policies,
		      &job->shard_count, &job->piece_count, &leaders, &together, &job->metadata, &results);
	fill_table(job->policies, policies);
	fill_table(job->leaders, leaders);
	for (char **files; g_variant_iter_next(together, "^aay", &files);)
		g_ptr_array_add(job->together, files);
	for (GVariant *result; (result = g_variant_iter_next_value(results));)
		g_ptr_array_add(job->results, result);
	return true;
}

rf_job *rf_job_load(const char *path, GError **error)
{
	g_autoptr(rf_job) job = rf_job_new(NULL);
	if (!rf_messages_read(path, JOB_TYPE, RF_ANY_FINGERPRINT, take_job, job, error))
		return NULL;
	if (!job->command || !job->command[0]) {
		rf_fail_at(error, path, 0, "this is no job (begin one with: ratefit shard-merge JOB -- COMMAND ...)");
		return NULL;
	}
	return g_steal_pointer(&job);
}

void rf_job_write(const rf_job *job, FILE *stream)
{
	rf_message_write(stream, RF_ANY_FINGERPRINT, job_variant(job));
}

uint64_t rf_job_spec_fingerprint(const rf_job *job)
{
	return rf_message_checksum(spec_variant(job));
}

uint64_t rf_job_fingerprint(const rf_job *job)
{
	return rf_message_checksum(job_variant(job));
}

const char *rf_job_leader(const rf_job *job, const char *caller)
{
	const char *leader = g_hash_table_lookup(job->leaders, caller);
	return leader ? leader : caller;
}

uint32_t rf_job_shard_of(const rf_job *job, const char *caller)
{
	const char *leader = rf_job_leader(job, caller);
	return (uint32_t)(XXH3_64bits(leader, strlen(leader)) % job->shard_count);
}
