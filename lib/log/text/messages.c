/* Knows messages by a log level near their start, or else by the shapes that each gateway gives them. */
#include "log/text/messages.h"

#include "log/text/value_kinds.h"

#define WORDS_BEFORE_LEVEL 6
#define MOST_BYTES_BEFORE_PATH 12

static bool is_level(struct rf_str word)
{
	if (rf_str_starts(word, RF_STR("level=")))
		return true;
	char name[8];
	size_t length = 0;
	for (size_t i = 0; i < word.len; i++) {
		if (!g_ascii_isalpha(word.ptr[i]) && !strchr("[]<>:", word.ptr[i]))
			return false;
		if (length == sizeof(name))
			return false;
		if (g_ascii_isalpha(word.ptr[i]))
			name[length++] = g_ascii_tolower(word.ptr[i]);
	}
	return rf_is_among(
		(struct rf_str){ name, length },
		"trc dbg inf wrn err ftl pnc trace debug info notice warn warning error crit critical alert emerg "
		"fatal panic");
}

/* A line that names a method and a path may be a request in another format, so it stays unreadable. */
static bool has_time_and_level(struct rf_str line)
{
	bool has_time = false, has_level = false;
	size_t words = 0;
	for (const char *at = line.ptr, *end = rf_end(line), *stop; at < end; at = stop + 1) {
		stop = rf_find_either(at, end, ' ', '\t');
		struct rf_str word = rf_str_between(at, stop);
		if (word.len == 0)
			continue;
		if (words++ < WORDS_BEFORE_LEVEL) {
			if (words == 1 && rf_looks_like_addresses(word))
				return false;
			const char *colon = rf_find(at, stop, ':');
			has_time |= colon - at >= 2 && rf_starts_like(rf_str_between(colon - 2, stop), "99:99:99");
			has_level |= is_level(word);
		} else if (!has_time || !has_level) {
			return false;
		}
		if (rf_looks_like_method(rf_str_between(at + (*at == '"'), stop)) ||
		    rf_str_starts(word, RF_STR("method=")))
			return false;
	}
	return has_time && has_level;
}

static bool is_json_message(struct rf_str line)
{
	return rf_end(line)[-1] == '}' && rf_contains(line, RF_STR("\"level\":")) &&
	       (rf_contains(line, RF_STR("\"msg\":")) || rf_contains(line, RF_STR("\"message\":"))) &&
	       !rf_contains(line, RF_STR("\"status")) && !rf_contains(line, RF_STR("Status\":")) &&
	       !rf_contains(line, RF_STR("\"method\":"));
}

/* Returns the end of the first path that follows a method, such as that of `GET /a` or `GET:/a`; or NULL. */
static const char *end_of_call(struct rf_str text)
{
	const char *end = rf_end(text);
	for (const char *slash = text.ptr; (slash = rf_find(slash, end, '/')) < end; slash++) {
		const char *method_end = slash, *method;
		while (method_end > text.ptr && slash - method_end < MOST_BYTES_BEFORE_PATH &&
		       !g_ascii_isupper(method_end[-1]))
			method_end--;
		for (method = method_end; method > text.ptr && g_ascii_isupper(method[-1]);)
			method--;
		if (rf_looks_like_method(rf_str_between(method, method_end)))
			return rf_find_either(slash, end, ' ', '"');
	}
	return NULL;
}

bool rf_mentions_call(struct rf_str line)
{
	return end_of_call(line) != NULL;
}

bool rf_mentions_answered_call(struct rf_str line)
{
	const char *at = end_of_call(line), *end = rf_end(line);
	if (at && rf_starts_like(rf_str_between(at, end), " HTTP/"))
		at = rf_find_either(at + 1, end, ' ', '"');
	while (at && at < end && (*at == '"' || *at == ' '))
		at++;
	return at && rf_starts_like(rf_str_between(at, end), "999") && *at >= '1' && *at <= '5' &&
	       (at + 3 == end || at[3] == ' ' || at[3] == '"');
}

bool rf_is_gateway_message(struct rf_str line)
{
	static const char *const shapes[] = {
		"#", /* W3C directives and comments */
		"9999/99/99 99:99:99 [",
		"nginx: [",
		"/docker-entrypoint.sh: ",
		"99-listen-on-", /* nginx */
		"?9999 99:99:99.999999 ",
		"----------",
		"NGINX Ingress controller",
		"Release: ",
		"Build: ",
		"Repository: ",
		"nginx version: ", /* ingress-nginx */
		"==> ", /* tail, between files */
		"[??? ??? ?9 99:99:99",
		"AH99999: ", /* Apache */
		"[9999-99-99 99:99:99.999][",
		"[9999-99-99 99:99:99.999999][",
		"9999-99-99T99:99:99.999999Z\t", /* Envoy, Istio */
		"time=\"9999-",
		"\033[90m9999-", /* Traefik */
		"Attaching to ", /* compose */
		"Proxy ",
		"Server ",
		"Stopping ",
		"Pausing ",
		"Health check ",
		"backend ",
		"Connect from ", /* HAProxy */
		"[NOTICE] ",
		"[WARNING] ",
		"[ALERT] ",
		"[DIAG] ",
		"New worker ",
		"Loading success",
		"Former worker ",
		"tls 9.9 ", /* a network balancer */
		"timestamp,message",
		"@timestamp,@message", /* CloudWatch */
	};
	if (*line.ptr != '#' && rf_mentions_answered_call(line))
		return false;
	for (size_t i = 0; i < G_N_ELEMENTS(shapes); i++)
		if (rf_starts_like(line, shapes[i]))
			return true;
	if (*line.ptr == '{')
		return is_json_message(line);
	return has_time_and_level(line) ||
	       (*line.ptr == '[' &&
		(rf_contains(line, RF_STR("] TCP ")) || rf_contains(line, RF_STR("] UDP ")))); /* nginx's streams */
}
