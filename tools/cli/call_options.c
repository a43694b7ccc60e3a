/* Parses a command's arguments with getopt_long(), and gives the command the values of its options. */
#include "cli/call.h"
#include "cli/commands.h"

#include <getopt.h>
#include <inttypes.h>
#include <string.h>

/* What getopt_long() returns for an operand, and for a long option. */
enum { OPERAND = 1, LONG_OPTION = 2 };

static bool take_option(rf_call *call, const struct rf_option *option, const char *typed, const char *value,
			GError **error)
{
	const char *earlier = rf_call_value(call, option->name);
	value = option->argument ? value : "true";
	if (g_str_has_prefix(value, "--") && rf_option_find(call->options, value + 2))
		return rf_fail(error, "%s needs its %s before %s", typed, option->argument, value);
	if (!*value && rf_option_names_file(option))
		return rf_fail(error, "the %s after %s is empty (is a shell variable unset?)", option->argument, typed);
	if (earlier && !option->repeats && strcmp(earlier, value) != 0)
		return rf_fail(error, "%s is given twice, as '%s' and '%s' (keep one)", typed, earlier, value);
	struct rf_given given = { option->name, g_string_chunk_insert(call->strings, value) };
	if (!earlier || option->repeats)
		g_array_append_val(call->given, given);
	return true;
}

static bool take_operand(rf_call *call, const char *value, GError **error)
{
	if (!*value)
		return rf_fail(error, "an argument is empty (is a shell variable unset?)");
	g_ptr_array_add(call->operands, g_string_chunk_insert(call->strings, value));
	return true;
}

static char *commands_with_option(const char *name)
{
	GString *names = g_string_new(NULL);
	for (size_t i = 0; rf_commands[i]; i++) {
		g_autoptr(GArray) options = rf_all_options(rf_commands[i]);
		if (rf_option_find(options, name))
			g_string_append_printf(names, "%s%s", names->len ? ", " : "", rf_commands[i]->name);
	}
	return g_string_free(names, false);
}

static bool fail_unknown_option(const rf_call *call, const char *argument, GError **error)
{
	g_autofree char *typed = g_strndup(argument, strcspn(argument, "="));
	const char *name = typed + strspn(typed, "-");
	g_autofree const char **names = g_new0(const char *, call->options->len + 1);
	for (guint i = 0; i < call->options->len; i++)
		names[i] = g_array_index(call->options, struct rf_option, i).name;
	const char *nearest = rf_nearest_name(name, names), *command = call->command->name;
	g_autofree char *others = commands_with_option(name);
	if (*others && !rf_option_find(call->options, name))
		return rf_fail(error, "%s has no option %s (it is an option of %s; see ratefit %s --help)", command,
			       typed, others, command);
	if (nearest)
		return rf_fail(error, "%s has no option %s (did you mean --%s?)", command, typed, nearest);
	return rf_fail(error, "%s has no option %s (see ratefit %s --help)", command, typed, command);
}

static const struct rf_option *option_with_letter(const rf_call *call, int letter)
{
	for (guint i = 0; i < call->options->len; i++)
		if (g_array_index(call->options, struct rf_option, i).letter == letter)
			return &g_array_index(call->options, struct rf_option, i);
	return NULL;
}

/* `found` is what getopt_long() made of `word`, and `next` is the word after that. */
static bool take_found(rf_call *call, int found, const char *word, const char *next, GError **error)
{
	if (found == OPERAND)
		return take_operand(call, word, error);
	bool is_long = word[1] == '-', is_wrong = found == '?' || found == ':';
	int letter = is_wrong ? optopt : found;
	g_autofree char *typed = is_long ? g_strndup(word, strcspn(word, "=")) : g_strdup_printf("-%c", letter);
	const struct rf_option *option =
		is_long ? rf_option_find(call->options, typed + 2) : option_with_letter(call, letter);
	/* getopt_long() takes an abbreviation, which a new option could break, and reads -output as -o utput. */
	if (!option || (!is_long && !is_wrong && option->argument && optarg != next))
		return fail_unknown_option(call, word, error);
	if (found == ':')
		return rf_fail(error, "%s needs a value (see ratefit %s --help)", typed, call->command->name);
	if (found == '?')
		return rf_fail(error, "%s takes no value (give it alone, or leave it out)", typed);
	return take_option(call, option, typed, optarg, error);
}

bool rf_call_parse(rf_call *call, const char *const *arguments, GError **error)
{
	/* The dash keeps the words in their order, and the colon tells a missing value from an unknown option. */
	g_autoptr(GString) letters = g_string_new("-:");
	g_autofree struct option *names = g_new0(struct option, call->options->len + 1);
	for (guint i = 0; i < call->options->len; i++) {
		const struct rf_option *option = &g_array_index(call->options, struct rf_option, i);
		names[i] = (struct option){ option->name, option->argument ? required_argument : no_argument,
					    .val = LONG_OPTION };
		if (option->letter)
			g_string_append_printf(letters, "%c%s", option->letter, option->argument ? ":" : "");
	}
	g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
	g_strv_builder_add(builder, call->command->name);
	g_strv_builder_addv(builder, (const char **)arguments);
	g_auto(GStrv) words = g_strv_builder_end(builder);
	int count = (int)g_strv_length(words);

	optind = 0; /* starts afresh, since a run over shards parses a second command */
	for (int at = 1, found; (found = getopt_long(count, words, letters->str, names, NULL)) != -1; at = optind)
		if (!take_found(call, found, words[at], words[at + 1], error))
			return false;
	/* The words after "--" are all operands. */
	for (int at = optind; at < count; at++)
		if (!take_operand(call, words[at], error))
			return false;
	return true;
}

const char *const *rf_call_operands(const rf_call *call)
{
	return (const char *const *)call->operands->pdata;
}

const struct rf_given *rf_call_given(const rf_call *call)
{
	return &g_array_index(call->given, struct rf_given, 0);
}

const char *rf_call_value(const rf_call *call, const char *name)
{
	const char *value = NULL;
	for (guint i = 0; i < call->given->len; i++)
		if (strcmp(rf_call_given(call)[i].name, name) == 0)
			value = rf_call_given(call)[i].value;
	return value;
}

bool rf_call_has(const rf_call *call, const char *name)
{
	return rf_call_value(call, name) != NULL;
}

const char *rf_call_command_line(const rf_call *call)
{
	return call->command_line;
}

bool rf_blame_option(const char *name, GError **error)
{
	g_prefix_error(error, "--%s: ", name);
	return false;
}

bool rf_call_count(const rf_call *call, const char *name, int64_t least, int64_t most, int64_t *count, GError **error)
{
	const char *text = rf_call_value(call, name);
	int64_t parsed;
	if (!text)
		return true;
	if (!rf_parse_count(text, &parsed, error))
		return rf_blame_option(name, error);
	if (parsed < least)
		return rf_fail(error, "--%s: %s is too small (the least is %" PRId64 ")", name, text, least);
	if (parsed > most)
		return rf_fail(error, "--%s: %s is too large (the most is %" PRId64 ")", name, text, most);
	*count = parsed;
	return true;
}

bool rf_call_duration(const rf_call *call, const char *name, int64_t *duration_us, GError **error)
{
	const char *text = rf_call_value(call, name);
	return !text || rf_parse_duration(text, duration_us, error) || rf_blame_option(name, error);
}

bool rf_call_share(const rf_call *call, const char *name, struct rf_share *share, GError **error)
{
	const char *text = rf_call_value(call, name);
	return !text || rf_parse_share(text, share, error) || rf_blame_option(name, error);
}

bool rf_call_factor(const rf_call *call, const char *name, struct rf_share *factor, GError **error)
{
	const char *text = rf_call_value(call, name);
	return !text || rf_parse_factor(text, factor, error) || rf_blame_option(name, error);
}
