/* Lists the wrappers that log collectors put around lines, with a function or JSON paths to strip each. */
#include "log/layout/wrapper.h"

#include "log/text/address.h"

#define ISO_TIME "9999-99-99T99:99:99"
#define MOST_REPEATS 100000

/* Takes the next word, and the spaces after it, off the text. */
static struct rf_str take_word(struct rf_str *text)
{
	const char *end = rf_end(*text), *at = rf_find(text->ptr, end, ' ');
	struct rf_str word = rf_str_between(text->ptr, at);
	while (at < end && *at == ' ')
		at++;
	*text = rf_str_between(at, end);
	return word;
}

static bool docker_is_piece(struct rf_str line)
{
	const size_t piece_bytes = 16384;
	if (line.len < piece_bytes || !rf_starts_like(line, "{\"log\":\""))
		return false;
	const char *quote = rf_find_closing_quote(line.ptr + 8, rf_end(line));
	return quote < rf_end(line) && memcmp(quote - 2, "\\n", 2) != 0;
}

static bool docker_is_stderr(struct rf_str line)
{
	return rf_contains(line, RF_STR("\",\"stream\":\"stderr\""));
}

static const struct rf_pieces docker_pieces = { docker_is_piece, docker_is_stderr };

/*
 * Strips the prefix of `2025-03-05T10:00:00.123456789Z stdout F text`. Returns its tag, F (full) or P (partial), or 0.
 */
static char take_cri_prefix(struct rf_str *line)
{
	if (!rf_starts_like(take_word(line), ISO_TIME) ||
	    !(rf_starts_like(*line, "stdout ?") || rf_starts_like(*line, "stderr ?")))
		return 0;
	char tag = line->ptr[7];
	*line = rf_str_between(line->ptr + MIN(line->len, 9), rf_end(*line));
	return tag;
}

static bool cri_is_piece(struct rf_str line)
{
	return take_cri_prefix(&line) == 'P';
}

static bool cri_is_stderr(struct rf_str line)
{
	take_word(&line);
	return rf_starts_like(line, "stderr ");
}

static const struct rf_pieces cri_pieces = { cri_is_piece, cri_is_stderr };

static bool strip_cri(struct rf_unwrapped *text, struct rf_arena *arena)
{
	(void)arena;
	struct rf_str rest = text->line;
	if (!take_cri_prefix(&rest))
		return false;
	text->line = rest;
	return true;
}

/* Docker Compose writes `gateway-1 | text`, and kubectl `[pod/gateway-1/nginx] text`. */
static bool strip_compose(struct rf_unwrapped *text, struct rf_arena *arena)
{
	(void)arena;
	struct rf_str rest = text->line, name = take_word(&rest);
	if (rf_starts_like(name, "[pod/?"))
		name = (struct rf_str){ name.ptr + 5, name.len - 6 };
	else if (!rf_str_equal(take_word(&rest), RF_STR("|")))
		return false;
	*text = (struct rf_unwrapped){ rest, name };
	return true;
}

static bool starts_with_address(const char *at, const char *end)
{
	struct rf_network host;
	return rf_parse_network(rf_str_between(at, rf_find(at, end, ' ')), &host);
}

/* Whether `name` is a file name or line number from grep. Hexadecimal digits may instead start an IPv6 address. */
static bool is_grep_prefix(struct rf_str name, const char *text, const char *end)
{
	if (rf_contains(name, RF_STR(".log")) || rf_contains(name, RF_STR("_log")))
		return true;
	bool hexadecimal = strspn(name.ptr, G_CSET_DIGITS "abcdefABCDEF") == name.len;
	bool several_colons = rf_find(rf_end(name) + 1, end, ':') < rf_find(text, end, ' ');
	return !(hexadecimal && several_colons) && starts_with_address(text, end);
}

/* grep over several files writes access.log.1:text, and with -n access.log.1:17:text or 17:text. */
static bool strip_file_name(struct rf_unwrapped *text, struct rf_arena *arena)
{
	(void)arena;
	const char *end = rf_end(text->line), *colon = rf_find_either(text->line.ptr, end, ':', ' ');
	struct rf_str name = rf_str_between(text->line.ptr, colon);
	if (colon == end || *colon != ':' || rf_contains(name, RF_STR("\"")))
		return false;
	const char *at = colon + 1, *after_digits = at;
	while (after_digits < end && rf_is_digit(*after_digits))
		after_digits++;
	if (after_digits == end || *after_digits == ' ') /* a virtual host and its port */
		return false;
	if (*after_digits == ':' && !starts_with_address(at, end))
		at = after_digits + 1;
	if (!is_grep_prefix(name, at, end))
		return false;
	text->line = rf_str_between(at, end);
	return true;
}

/* What follows the time in RFC 5424: host app pid msgid data text. */
static bool strip_rfc5424(struct rf_str rest, struct rf_unwrapped *text)
{
	struct rf_str host = take_word(&rest);
	for (int word = 0; word < 3; word++)
		take_word(&rest);
	const char *at = rest.ptr, *end = rf_end(rest);
	while (at < end && *at == '[') {
		while ((at = rf_find_either(at, end, ']', '\\')) < end && *at == '\\')
			at += 2;
		at += at < end;
	}
	rest = rf_str_between(at, end);
	take_word(&rest);
	*text = (struct rf_unwrapped){ rf_skip_byte_order_mark(rest), host };
	return true;
}

/* rsyslog folds equal lines into: message repeated 2 times: [ text] */
static void take_repeats(struct rf_unwrapped *text)
{
	const struct rf_str prefix = RF_STR("message repeated "), middle = RF_STR(" times: [");
	if (!rf_str_starts(text->line, prefix))
		return;
	const char *at = text->line.ptr + prefix.len, *end = rf_end(text->line);
	unsigned times = 0;
	for (; at < end && rf_is_digit(*at) && times <= MOST_REPEATS; at++)
		times = 10 * times + (unsigned)(*at - '0');
	if (times == 0 || times > MOST_REPEATS || !rf_str_starts(rf_str_between(at, end), middle) || end[-1] != ']') {
		text->line.len = prefix.len; /* unreadable, rather than one request */
		return;
	}
	text->line = rf_str_between(at + middle.len, end - 1);
	text->further_copies = times - 1;
}

static bool strip_syslog(struct rf_unwrapped *text, struct rf_arena *arena)
{
	(void)arena;
	struct rf_str rest = text->line;
	const char *at = rest.ptr, *end = rf_end(rest);
	while (at < end && (rf_is_digit(*at) || *at == ' ')) /* over TCP, a length comes first */
		at++;
	if (rf_starts_like(rf_str_between(at, end), "<9") && (at = rf_find(at, end, '>')) < end)
		rest = rf_str_between(at + 1, end);
	if (rf_starts_like(rest, "1 " ISO_TIME)) {
		take_word(&rest);
		take_word(&rest);
		return strip_rfc5424(rest, text);
	}
	int time_words = rf_starts_like(rest, ISO_TIME) ? 1 : 3;
	if (time_words == 3 && !rf_starts_like(rest, "??? ?9 99:99:99") && !rf_starts_like(rest, "??? 9 99:99:99"))
		return false;
	while (time_words--)
		take_word(&rest);
	struct rf_str host = { 0 }, tag = take_word(&rest);
	if (tag.len && rf_end(tag)[-1] != ':') {
		host = tag;
		tag = take_word(&rest);
	}
	if (tag.len == 0 || rf_end(tag)[-1] != ':')
		return false;
	*text = (struct rf_unwrapped){ rest, host };
	take_repeats(text);
	return true;
}

/* CloudWatch's export to S3 and `docker logs -t` put a time before each line. */
static bool strip_time(struct rf_unwrapped *text, struct rf_arena *arena)
{
	(void)arena;
	struct rf_str rest = text->line, time = take_word(&rest);
	if (!rf_starts_like(time, ISO_TIME) || time.len > 35 || rest.len == 0)
		return false;
	text->line = rest;
	return true;
}

/* CloudWatch's console exports CSV rows of timestamp,"message". */
static bool strip_csv(struct rf_unwrapped *text, struct rf_arena *arena)
{
	const char *end = rf_end(text->line), *at = rf_find(text->line.ptr, end, ',') + 1;
	if (!rf_starts_like(text->line, "9999") || end - at < 2 || at - text->line.ptr > 36 || *at++ != '"')
		return false;
	char *begin = rf_arena_take(arena, text->line.len), *out = begin;
	for (; at < end && (*at != '"' || (++at < end && *at == '"')); at++)
		*out++ = *at;
	text->line = rf_str_between(begin, out);
	return true;
}

/* Caddy's console: time in UTC, level, logger, message and an object, between tabs. It becomes Caddy's JSON. */
static bool strip_console(struct rf_unwrapped *text, struct rf_arena *arena)
{
	const size_t time_bytes = 23, added_bytes = 40;
	if (!rf_starts_like(text->line, "9999/99/99 99:99:99.999\t"))
		return false;
	const char *end = rf_end(text->line), *logger = rf_find(text->line.ptr + time_bytes + 1, end, '\t');
	const char *object = rf_find(logger, end, '{');
	char *begin = rf_arena_take(arena, text->line.len + added_bytes), *out = begin;
	if (object < end && rf_starts_like(rf_str_between(logger, end), "\thttp.log.access")) {
		out = mempcpy(stpcpy(out, "{\"ts\":\""), text->line.ptr, time_bytes);
		out = mempcpy(stpcpy(out, "Z\",\"logger\":\"http.log.access\","), object + 1,
			      (size_t)(end - object - 1));
	} else {
		out = stpcpy(out, "{}");
	}
	text->line = rf_str_between(begin, out);
	return true;
}

/* journald writes a message that is not plain text as an array of its bytes. */
static struct rf_str decode_byte_array(struct rf_str message, struct rf_arena *arena)
{
	if (!rf_starts_like(message, "[9") || strspn(message.ptr + 1, G_CSET_DIGITS ", \t\n") != message.len - 2)
		return message;
	char *begin = rf_arena_take(arena, message.len), *out = begin;
	unsigned byte = 0;
	for (const char *at = message.ptr + 1; at < rf_end(message); at++) {
		if (rf_is_digit(*at)) {
			byte = 10 * byte + (unsigned)(*at - '0');
		} else if (!g_ascii_isspace(*at)) {
			*out++ = (char)byte;
			byte = 0;
		}
	}
	return rf_str_between(begin, out);
}

/* CloudWatch Insights writes a message that is JSON as an object. */
static struct rf_str message_object(struct rf_str record)
{
	const struct rf_str key = RF_STR("\"@message\"");
	const char *end = rf_end(record), *at = memmem(record.ptr, record.len, key.ptr, key.len);
	struct rf_str rest = rf_trim(rf_str_between(at ? MIN(rf_find(at, end, ':') + 1, end) : end, end));
	if (!rf_starts_like(rest, "{"))
		return (struct rf_str){ record.ptr, 0 };
	return rf_frame_next(&(struct rf_framing){ RF_FRAME_DOCUMENTS }, rest.ptr, end, true).record;
}

const struct rf_wrapper rf_wrappers[] = {
	{ "docker-json", { "log", "stream", "kubernetes.pod_name" }, .pieces = &docker_pieces, .always_wraps = true },
	{ "journald", { "MESSAGE[]", "__REALTIME_TIMESTAMP", "_HOSTNAME" }, .always_wraps = true },
	{ "cloudwatch", { "message", "timestamp", "logStreamName" } },
	{ "cloudwatch", { "@message", "@timestamp", "@logStream" } },
	{ "fluent", { "log", "log", "container_name" } },
	{ "logstash", { "message", "@timestamp", "host.name" } },
	{ "cloud-logging", { "textPayload", "timestamp", "resource.labels.pod_name" } },
	{ "loki", { "line", "timestamp", "labels.pod" } },
	{ "cri", .strip = strip_cri, .pieces = &cri_pieces, .always_wraps = true },
	{ "console", .strip = strip_console },
	{ "syslog", .strip = strip_syslog },
	{ "compose", .strip = strip_compose },
	{ "timestamped", .strip = strip_time },
	{ "cloudwatch", .strip = strip_csv },
	{ "grep", .strip = strip_file_name },
	{ NULL },
};

struct rf_unwrapper rf_unwrapper_new(const struct rf_wrapper *wrapper)
{
	return (struct rf_unwrapper){ wrapper, wrapper->strip ? NULL : rf_json_layout(wrapper->paths, 3) };
}

static bool unwrap_line(const struct rf_unwrapper *unwrapper, struct rf_unwrapped *text, struct rf_split *split)
{
	if (!unwrapper->json)
		return unwrapper->wrapper->strip(text, &split->arena);
	if (unwrapper->json->split(unwrapper->json, text->line, 3, split) != RF_RECORD_READ || !split->values[0].ptr ||
	    !split->values[1].ptr)
		return false;
	struct rf_str line =
		split->values[0].len ? decode_byte_array(split->values[0], &split->arena) : message_object(text->line);
	/* An object in the line's place holds parsed fields, which are read where they stand. */
	if (line.len == 0 && *split->values[0].ptr == '{')
		return false;
	/* Without --all, journalctl writes null for a long message. */
	if (line.len == 0 && rf_contains(text->line, RF_STR("\"MESSAGE\":null")))
		line = text->line;
	*text = (struct rf_unwrapped){ line, split->values[2] };
	return true;
}

static bool join_pieces(const struct rf_unwrapper *unwrapper, struct rf_unwrapped *text, struct rf_split *split)
{
	char *begin = rf_arena_take(&split->arena, text->line.len), *out = begin;
	const struct rf_pieces *pieces = unwrapper->wrapper->pieces;
	bool on_stderr = pieces->is_stderr(rf_frame_line(text->line.ptr, rf_end(text->line)).record), continues = true;
	struct rf_unwrapped piece = { 0 };
	for (const char *at = text->line.ptr, *end = rf_end(text->line), *stop; at < end && continues; at = stop + 1) {
		stop = rf_find(at, end, '\n');
		piece.line = rf_str_between(at, stop);
		if (pieces->is_stderr(piece.line) != on_stderr)
			continue;
		continues = pieces->is_piece(piece.line);
		if (!unwrap_line(unwrapper, &piece, split))
			return false;
		out = mempcpy(out, piece.line.ptr, piece.line.len);
	}
	*text = (struct rf_unwrapped){ rf_str_between(begin, out), piece.replica };
	return true;
}

bool rf_unwrap(const struct rf_unwrapper *unwrapper, struct rf_unwrapped *text, struct rf_split *split)
{
	bool in_pieces = unwrapper->wrapper->pieces && unwrapper->wrapper->pieces->is_piece(text->line);
	if (!(in_pieces ? join_pieces : unwrap_line)(unwrapper, text, split))
		return false;
	text->line = rf_trim(text->line);
	return true;
}
