/*
 * Groups sources by the hash of their first request, and finds within each group which is a prefix of which. A
 * checkpoint is the hash of a source's first 64, 128, 256... bytes (see struct rf_content).
 */
#include "log/read/prefixes.h"

/* A source of this run, or a known source from an earlier one. */
struct entry {
	uint64_t first_hash; /* of its group */
	const struct rf_source *source;
	struct rf_source_task *task; /* NULL for a known source */
	int known;
	bool reread;
	bool *continued; /* a known source may be in several groups, but only one source continues it */
};

/* Sorts by group, then longest first; at equal lengths a known source comes first, then the others by name. */
static int by_beginning(const void *a, const void *b)
{
	const struct entry *left = a, *right = b;
	int order = RF_COMPARE(left->first_hash, right->first_hash);
	order = order ? order : RF_COMPARE(right->source->content.bytes, left->source->content.bytes);
	return order ? order
		     : g_strcmp0(left->task ? left->source->name : NULL, right->task ? right->source->name : NULL);
}

/* The checkpoint that covers most of the content; -1 if it is too short for any. */
static int last_checkpoint(const struct rf_content *content)
{
	int checkpoint = -1;
	while (checkpoint + 1 < RF_CONTENT_CHECKPOINTS && RF_CHECKPOINT_BYTES(checkpoint + 1) <= content->bytes)
		checkpoint++;
	return checkpoint;
}

/* Returns an entry for each known source that a source begins like, although their first requests differ. */
static GArray *find_known_by_checkpoints(const GPtrArray *tasks, const struct rf_known_source *known,
					 size_t known_count)
{
	GArray *entries = g_array_new(false, false, sizeof(struct entry));
	g_auto(rf_tally) last_checkpoints = { 0 };
	for (size_t i = 0; i < known_count; i++)
		if (last_checkpoint(&known[i].source->content) >= 0)
			rf_tally_add(&last_checkpoints,
				     (int64_t)(known[i].source->content
						       .checkpoints[last_checkpoint(&known[i].source->content)] >>
					       1),
				     1);
	for (guint index = 0; known_count && index < tasks->len; index++) {
		const struct rf_source *source = ((const struct rf_source_task *)tasks->pdata[index])->source;
		for (int checkpoint = source->skipped ? -1 : last_checkpoint(&source->content); checkpoint >= 0;
		     checkpoint--) {
			uint64_t hash = source->content.checkpoints[checkpoint];
			for (size_t i = rf_tally_get(&last_checkpoints, (int64_t)(hash >> 1)) ? 0 : known_count;
			     i < known_count; i++) {
				const struct rf_content *content = &known[i].source->content;
				struct entry entry = { source->content.first_hash, known[i].source, NULL, (int)i };
				if (content->checkpoints[checkpoint] == hash &&
				    last_checkpoint(content) == checkpoint && content->bytes <= source->content.bytes &&
				    content->first_hash != entry.first_hash)
					g_array_append_val(entries, entry);
			}
		}
	}
	return entries;
}

bool rf_sources_begin_like_known(const GPtrArray *tasks, const struct rf_known_source *known, size_t known_count)
{
	g_autoptr(GArray) entries = find_known_by_checkpoints(tasks, known, known_count);
	return entries->len > 0;
}

static void for_each_group(const GPtrArray *tasks, const struct rf_known_source *known, size_t known_count,
			   void (*visit)(struct entry *group, struct entry *end))
{
	g_autoptr(GArray) entries = find_known_by_checkpoints(tasks, known, known_count);
	for (size_t i = 0; i < known_count; i++)
		g_array_append_vals(
			entries, &(struct entry){ known[i].source->content.first_hash, known[i].source, NULL, (int)i },
			1);
	g_autofree bool *continued = g_new0(bool, known_count);
	for (guint i = 0; i < entries->len; i++) {
		struct entry *entry = &g_array_index(entries, struct entry, i);
		entry->reread = known[entry->known].reread;
		entry->continued = &continued[entry->known];
	}
	for (guint i = 0; i < tasks->len; i++) {
		struct rf_source_task *task = tasks->pdata[i];
		if (!task->source->skipped)
			g_array_append_vals(entries,
					    &(struct entry){ task->source->content.first_hash, task->source, task, -1 },
					    1);
	}
	g_array_sort(entries, by_beginning);
	for (guint first = 0, next = 0; first < entries->len; first = next) {
		struct entry *all = (struct entry *)entries->data;
		while (next < entries->len && all[next].first_hash == all[first].first_hash)
			next++;
		visit(all + first, all + next);
	}
}

static bool marks_agree(const struct rf_content *shorter, const struct rf_content *longer)
{
	for (int checkpoint = 0;
	     checkpoint < RF_CONTENT_CHECKPOINTS && RF_CHECKPOINT_BYTES(checkpoint) <= shorter->bytes; checkpoint++)
		if (shorter->checkpoints[checkpoint] != longer->checkpoints[checkpoint])
			return false;
	return true;
}

static void ask_prefix_hashes(struct entry *group, struct entry *end)
{
	for (struct entry *longer = group; longer < end; longer++) {
		int64_t asked = 0;
		for (struct entry *shorter = end - 1;
		     longer->task && shorter->source->content.bytes < longer->source->content.bytes; shorter--) {
			if (shorter->source->content.bytes == asked ||
			    !marks_agree(&shorter->source->content, &longer->source->content))
				continue;
			if (!longer->task->prefix_hashes)
				longer->task->prefix_hashes = g_array_new(FALSE, FALSE, sizeof(struct rf_prefix_hash));
			asked = shorter->source->content.bytes;
			g_array_append_vals(longer->task->prefix_hashes, &(struct rf_prefix_hash){ asked }, 1);
		}
	}
}

bool rf_request_prefix_hashes(const GPtrArray *tasks, const struct rf_known_source *known, size_t known_count)
{
	for_each_group(tasks, known, known_count, ask_prefix_hashes);
	for (guint i = 0; i < tasks->len; i++)
		if (((const struct rf_source_task *)tasks->pdata[i])->prefix_hashes)
			return true;
	return false;
}

/*
 * Whether `longer` starts with all of `shorter`. A known source cannot be read again, so there its checkpoints decide.
 */
static bool holds(const struct entry *longer, const struct rf_content *shorter)
{
	if (longer->source->content.bytes == shorter->bytes)
		return longer->source->content.hash == shorter->hash;
	if (!longer->task)
		return marks_agree(shorter, &longer->source->content);
	for (guint i = 0; longer->task->prefix_hashes && i < longer->task->prefix_hashes->len; i++) {
		const struct rf_prefix_hash *prefix_hash =
			&g_array_index(longer->task->prefix_hashes, struct rf_prefix_hash, i);
		if (prefix_hash->bytes == shorter->bytes)
			return prefix_hash->hash == shorter->hash;
	}
	return false;
}

/* Replicas that get only health checks may write the very same bytes, so for those the names must agree too. */
static bool may_be_replicas(const struct entry *entry, const struct entry *other)
{
	return entry->source->only_health_checks && !rf_is_same_log(entry->source->name, other->source->name);
}

static void decide(struct entry *entry, struct entry *group, struct entry *end)
{
	struct rf_source_task *task = entry->task;
	const struct rf_content *content = &entry->source->content;
	for (const struct entry *longer = group; longer < entry; longer++) {
		bool replaces = longer->reread && longer->source->content.bytes == content->bytes;
		if ((longer->task && longer->task->duplicate_of) || replaces || !holds(longer, content) ||
		    may_be_replicas(entry, longer))
			continue;
		task->duplicate_of = g_strdup(longer->task ? longer->source->name : "what was read before");
		task->known = longer->known;
		task->resume_offset = INT64_MAX;
		return;
	}
	task->tiebreak_hash = content->hash;
	for (struct entry *shorter = group; shorter < end; shorter++) {
		if (shorter->task || *shorter->continued || !holds(entry, &shorter->source->content) ||
		    may_be_replicas(entry, shorter))
			continue;
		*shorter->continued = true;
		task->known = shorter->known;
		task->resume_offset = shorter->reread ? 0 : shorter->source->content.whole_bytes;
		return;
	}
}

static void decide_group(struct entry *group, struct entry *end)
{
	for (struct entry *entry = group; entry < end; entry++)
		if (entry->task)
			decide(entry, group, end);
}

void rf_decide_reading(const GPtrArray *tasks, const struct rf_known_source *known, size_t known_count)
{
	for_each_group(tasks, known, known_count, decide_group);
}
