#include "log/read/prefixes.h"

/* A source of this run, or known content. */
struct member {
	uint64_t first_hash; /* of its group */
	const struct rf_source *source;
	struct rf_source_task *task; /* NULL if known */
	int known;
	bool read_anew;
	bool *continued; /* known content may stand in several groups, and only one source takes it over */
};

/* Those that begin alike stand together, longest first; of equals, the known one, then by name. */
static int by_beginning(const void *a, const void *b)
{
	const struct member *left = a, *right = b;
	int order = RF_COMPARE(left->first_hash, right->first_hash);
	order = order ? order : RF_COMPARE(right->source->content.bytes, left->source->content.bytes);
	return order ? order
		     : g_strcmp0(left->task ? left->source->name : NULL, right->task ? right->source->name : NULL);
}

/* The mark that covers most of the content; -1 if it is too short for any. */
static int last_mark(const struct rf_content *content)
{
	int mark = -1;
	while (mark + 1 < RF_CONTENT_MARKS && RF_MARK_BYTES(mark + 1) <= content->bytes)
		mark++;
	return mark;
}

/* Pairs each source with the known content that it begins like, although their first requests differ. */
static GArray *find_known_by_marks(const GPtrArray *tasks, const struct rf_known_source *known, size_t known_count)
{
	GArray *members = g_array_new(false, false, sizeof(struct member));
	g_auto(rf_tally) last_marks = { 0 };
	for (size_t i = 0; i < known_count; i++)
		if (last_mark(&known[i].source->content) >= 0)
			rf_tally_add(
				&last_marks,
				(int64_t)(known[i].source->content.marks[last_mark(&known[i].source->content)] >> 1),
				1);
	for (guint index = 0; known_count && index < tasks->len; index++) {
		const struct rf_source *source = ((const struct rf_source_task *)tasks->pdata[index])->source;
		for (int mark = source->skipped ? -1 : last_mark(&source->content); mark >= 0; mark--) {
			uint64_t hash = source->content.marks[mark];
			for (size_t i = rf_tally_get(&last_marks, (int64_t)(hash >> 1)) ? 0 : known_count;
			     i < known_count; i++) {
				const struct rf_content *content = &known[i].source->content;
				struct member member = { source->content.first_hash, known[i].source, NULL, (int)i };
				if (content->marks[mark] == hash && last_mark(content) == mark &&
				    content->bytes <= source->content.bytes && content->first_hash != member.first_hash)
					g_array_append_val(members, member);
			}
		}
	}
	return members;
}

bool rf_sources_begin_like_known(const GPtrArray *tasks, const struct rf_known_source *known, size_t known_count)
{
	g_autoptr(GArray) members = find_known_by_marks(tasks, known, known_count);
	return members->len > 0;
}

static void for_each_group(const GPtrArray *tasks, const struct rf_known_source *known, size_t known_count,
			   void (*visit)(struct member *group, struct member *end))
{
	g_autoptr(GArray) members = find_known_by_marks(tasks, known, known_count);
	for (size_t i = 0; i < known_count; i++)
		g_array_append_vals(
			members, &(struct member){ known[i].source->content.first_hash, known[i].source, NULL, (int)i },
			1);
	g_autofree bool *continued = g_new0(bool, known_count);
	for (guint i = 0; i < members->len; i++) {
		struct member *member = &g_array_index(members, struct member, i);
		member->read_anew = known[member->known].read_anew;
		member->continued = &continued[member->known];
	}
	for (guint i = 0; i < tasks->len; i++) {
		struct rf_source_task *task = tasks->pdata[i];
		if (!task->source->skipped)
			g_array_append_vals(
				members, &(struct member){ task->source->content.first_hash, task->source, task, -1 },
				1);
	}
	g_array_sort(members, by_beginning);
	for (guint first = 0, next = 0; first < members->len; first = next) {
		struct member *all = (struct member *)members->data;
		while (next < members->len && all[next].first_hash == all[first].first_hash)
			next++;
		visit(all + first, all + next);
	}
}

static bool marks_agree(const struct rf_content *shorter, const struct rf_content *longer)
{
	for (int mark = 0; mark < RF_CONTENT_MARKS && RF_MARK_BYTES(mark) <= shorter->bytes; mark++)
		if (shorter->marks[mark] != longer->marks[mark])
			return false;
	return true;
}

static void ask_prefix_hashes(struct member *group, struct member *end)
{
	for (struct member *longer = group; longer < end; longer++) {
		int64_t asked = 0;
		for (struct member *shorter = end - 1;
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

/* Known content cannot be read again, so a shorter source is taken for its earlier copy if all their marks agree. */
static bool holds(const struct member *longer, const struct rf_content *shorter)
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
static bool may_be_replicas(const struct member *member, const struct member *other)
{
	return member->source->only_health_checks && !rf_is_same_log(member->source->name, other->source->name);
}

static void decide(struct member *member, struct member *group, struct member *end)
{
	struct rf_source_task *task = member->task;
	const struct rf_content *content = &member->source->content;
	for (const struct member *longer = group; longer < member; longer++) {
		bool replaces = longer->read_anew && longer->source->content.bytes == content->bytes;
		if ((longer->task && longer->task->duplicate_of) || replaces || !holds(longer, content) ||
		    may_be_replicas(member, longer))
			continue;
		task->duplicate_of = g_strdup(longer->task ? longer->source->name : "what was read before");
		task->known = longer->known;
		task->resume_offset = INT64_MAX;
		return;
	}
	task->twin = content->hash;
	for (struct member *shorter = group; shorter < end; shorter++) {
		if (shorter->task || *shorter->continued || !holds(member, &shorter->source->content) ||
		    may_be_replicas(member, shorter))
			continue;
		*shorter->continued = true;
		task->known = shorter->known;
		task->resume_offset = shorter->read_anew ? 0 : shorter->source->content.whole_bytes;
		return;
	}
}

static void decide_group(struct member *group, struct member *end)
{
	for (struct member *member = group; member < end; member++)
		if (member->task)
			decide(member, group, end);
}

void rf_decide_reading(const GPtrArray *tasks, const struct rf_known_source *known, size_t known_count)
{
	for_each_group(tasks, known, known_count, decide_group);
}
