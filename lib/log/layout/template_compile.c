/* Compiles templates into a layout: one step for each field, with what its name says that it may hold. */
#include "log/layout/template_program.h"

#define EXTRA_FIELDS 16

static enum content content_of(const struct rf_template_part *part)
{
	struct rf_str name = rf_str_of(part->name);
	if (rf_is_among(name, "status response_code elb_status_code"))
		return STATUS;
	if (rf_str_equal(name, RF_STR("service_time")) ||
	    (rf_str_equal(name, RF_STR("request_time")) && strcmp(part->separator->str, " [") == 0) ||
	    (rf_str_equal(name, RF_STR("duration")) && strcmp(part->separator->str, "ms") == 0))
		return LAST_NUMBER;
	if (rf_is_among(name, "body_bytes_sent bytes_sent bytes_received request_length request_time msec duration "
			      "duration_us request_count request_processing_time"))
		return NUMBER;
	if (part->separator->str[0] == '"')
		return QUOTED;
	if (rf_str_equal(name, RF_STR("response_code_details")))
		return WORD;
	if (part->separator->len == 0 && rf_is_among(name, "request http_user_agent"))
		return REST;
	bool before_space = part->separator->len == 0 || part->separator->str[0] == ' ';
	bool spaced = g_str_has_prefix(part->name, "upstream_") || strstr(part->name, "forwarded_for") ||
		      strstr(part->name, "authorization");
	return before_space && spaced ? SPACED : ANYTHING;
}

static bool starts_as_common(const struct program *program)
{
	static const char *const common[COMMON_STEPS] = { " - ", " [", "] \"", "\" ", " " };
	static const enum content contents[COMMON_STEPS] = { ANYTHING, ANYTHING, ANYTHING, QUOTED, STATUS };
	if (program->prefix.len || program->step_count < COMMON_STEPS)
		return false;
	for (size_t i = 0; i < COMMON_STEPS; i++) {
		const struct step *step = &program->steps[i];
		if (step->field != i || step->content != contents[i] || step->least_bytes != (i == 2 ? 26 : 0) ||
		    !rf_str_equal(step->separator, rf_str_of(common[i])))
			return false;
	}
	return true;
}

/* Only the first template adds fields, and a name that comes twice is taken the first time. */
static size_t field_of(struct template_layout *layout, const char *name)
{
	guint field;
	bool known = g_ptr_array_find_with_equal_func(layout->base.names, name, g_str_equal, &field);
	if (layout->program_count == 1)
		return known ? RF_MAX_FIELDS : rf_layout_add(&layout->base, name);
	return known ? field : RF_MAX_FIELDS;
}

/* Takes the quotes around a field out of the template. The request keeps its own, which tell formats apart. */
static bool unquote(struct rf_template_part *part)
{
	GString *before = part[-1].separator;
	if (!g_str_has_suffix(before->str, "\"") || *part->separator->str != '"' || strcmp(part->name, "request") == 0)
		return false;
	g_string_truncate(before, before->len - 1);
	g_string_erase(part->separator, 0, 1);
	return true;
}

static void compile(struct template_layout *layout, struct program *program)
{
	struct rf_template_part *parts = (void *)program->template.parts->data;
	program->step_count = program->template.parts->len - 1;
	program->steps = g_new0(struct step, program->step_count);
	for (size_t i = 0; program->lenient && i < program->step_count; i++)
		program->steps[i].was_quoted = unquote(&parts[i + 1]);
	program->prefix = rf_str_of(parts[0].separator->str);
	for (size_t i = 0; i < program->step_count; i++) {
		const struct rf_template_part *part = &parts[i + 1];
		struct step *step = &program->steps[i];
		*step = (struct step){ .mask = rf_word_mask(part->separator->len),
				       .separator = rf_str_of(part->separator->str),
				       .field = field_of(layout, part->name),
				       .least_bytes = part->least_bytes,
				       .content = content_of(part),
				       .stop = ' ',
				       .was_quoted = step->was_quoted };
		step->follows_agent = i > 0 && step->content == NUMBER && strcmp(part[-1].name, "http_user_agent") == 0;
		if (step->separator.len)
			step->stop = *step->separator.ptr;
		step->simple = step->separator.len <= sizeof(step->word) && !step->least_bytes &&
			       step->content != SPACED && step->content != REST;
		memcpy(&step->word, step->separator.ptr, MIN(step->separator.len, sizeof(step->word)));
	}
	program->starts_as_common = starts_as_common(program);
}

static void clear_template(rf_layout *base)
{
	struct template_layout *layout = (void *)base;
	for (size_t i = 0; i < layout->program_count; i++) {
		rf_template_clear(&layout->programs[i].template);
		g_free(layout->programs[i].steps);
	}
}

static bool add_programs(struct template_layout *layout, const char *const *texts, unsigned flags, bool lenient,
			 GError **error)
{
	for (; *texts; texts++) {
		g_assert(layout->program_count < G_N_ELEMENTS(layout->programs));
		struct program *program = &layout->programs[layout->program_count++];
		program->lenient = lenient;
		program->has_common_head =
			flags & RF_TEMPLATE_LENIENT && g_str_has_prefix(*texts, "$remote_addr - $remote_user [");
		if (!rf_template_parse(*texts, &program->template, error))
			return false;
		compile(layout, program);
	}
	return true;
}

rf_layout *rf_template_layout(const char *const *texts, unsigned flags, GError **error)
{
	struct template_layout *layout = rf_layout_new(sizeof(*layout));
	g_autoptr(rf_layout) base = &layout->base;
	base->split = rf_template_split;
	base->split_usual = rf_template_split_usual;
	base->clear = clear_template;
	base->has_rest = true;
	if (!add_programs(layout, texts, flags, false, error) ||
	    (flags & RF_TEMPLATE_LENIENT && !add_programs(layout, texts, flags, true, error)))
		return NULL;
	if (layout->programs->has_common_head) {
		layout->vhost_field = rf_layout_add(base, "vhost");
		rf_layout_add(base, "forwarded_for");
	}
	layout->first_trailing = base->names->len;
	layout->combined = flags & RF_TEMPLATE_COMBINED;
	if (layout->combined) {
		rf_layout_add(base, "http_referer");
		rf_layout_add(base, "http_user_agent");
	}
	for (int extra = 1; extra <= EXTRA_FIELDS; extra++) {
		g_autofree char *name = g_strdup_printf("extra%d", extra);
		rf_layout_add(base, name);
	}
	return g_steal_pointer(&base);
}
