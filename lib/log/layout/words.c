/* Finds where a word of a log line ends. */
#include "log/layout/words.h"

bool rf_value_continues(const char *begin, const char *space, const char *end)
{
	struct rf_str value = rf_str_between(begin, space);
	return (value.len && space[-1] == ',') || rf_str_starts(rf_str_between(space, end), RF_STR(" : ")) ||
	       (value.len > 1 && memcmp(space - 2, " :", 2) == 0) ||
	       rf_is_among(value, "Bearer bearer Basic Token token ApiKey Digest");
}

/* A bracket closes a word only before a space, so that [2001:db8::1]:443 is bare. Returns `end` if none does. */
static const char *find_closer(const char *opener, const char *end)
{
	if (*opener == '"')
		return rf_find_closing_quote(opener + 1, end);
	static const char openers[] = "[({<", closers[] = "])}>";
	const char *kind = *opener ? strchr(openers, *opener) : NULL;
	if (!kind)
		return end;
	const char *closer = rf_find(opener, end, closers[kind - openers]);
	while (closer + 1 < end && closer[1] == *closer)
		closer++;
	return closer + 1 < end && !g_ascii_isspace(closer[1]) ? end : closer;
}

bool rf_take_word(const char **at, const char *end, struct rf_word *word)
{
	const char *begin = *at;
	while (begin < end && (*begin == ' ' || *begin == '\t'))
		begin++;
	if (begin >= end)
		return false;
	const char *stop = find_closer(begin, end);
	if (stop < end || *begin == '"') { /* a long line may be cut inside its quotes */
		*word = (struct rf_word){ rf_str_between(begin + 1, stop), *begin };
		*at = stop + (stop < end);
		return true;
	}
	stop = rf_find_either(begin, end, ' ', '\t');
	while (stop < end && rf_value_continues(begin, stop, end))
		stop = rf_find_either(stop + 1, end, ' ', '\t');
	*word = (struct rf_word){ rf_str_between(begin, stop) };
	*at = stop;
	return true;
}
