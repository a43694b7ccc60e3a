/* Takes URLs apart, and decides which path segments are ids and which parameters could leak a secret. */
#include "log/text/path.h"

#include "log/text/value_kinds.h"
#include "secret/secret.h"

#define LONGEST_PARAMETER_NAME_BYTES 63

/* Numbers, dates, UUIDs, hashes and random tokens are ids; v2, oauth2 and sha256sums are words. */
static bool is_id(struct rf_str segment)
{
	size_t digits = 0, letters = 0, non_hex = 0, digit_runs = 0;
	for (size_t i = 0; i < segment.len; i++) {
		char c = segment.ptr[i];
		if (c == '@')
			return i > 0;
		digit_runs += g_ascii_isdigit(c) && (i == 0 || !g_ascii_isdigit(segment.ptr[i - 1]));
		digits += g_ascii_isdigit(c);
		letters += g_ascii_isalpha(c);
		non_hex += g_ascii_isalpha(c) && !g_ascii_isxdigit(c);
	}
	if (digits == 0)
		return false;
	if (letters == 0)
		return !(segment.len == 3 && segment.ptr[1] == '.'); /* 2.0 is a version */
	return digits >= 5 || (segment.len >= 7 && non_hex == 0) || (segment.len >= 12 && digit_runs >= 3);
}

size_t rf_fold_path(struct rf_str path, char *route)
{
	if (path.len == 0)
		return 0;
	char *out = route;
	struct rf_str previous = RF_STR("");
	for (const char *at = path.ptr, *end = at + path.len; at < end;) {
		const char *begin = at;
		size_t digits = 0, at_signs = 0;
		for (; at < end && *at != '/'; at++) {
			digits += (unsigned char)(*at - '0') < 10;
			at_signs += *at == '@';
			*out++ = *at;
		}
		struct rf_str segment = rf_str_between(begin, at);
		if (((digits || at_signs) && (digits == segment.len || is_id(segment))) ||
		    (segment.len >= RF_SHORTEST_SECRET_BYTES && rf_is_key_after(previous, segment)))
			out = mempcpy(out - segment.len, "{id}", 4);
		previous = segment;
		if (at < end)
			*out++ = *at++;
	}
	return (size_t)(out - route);
}

bool rf_path_has_vendor_key(struct rf_str path)
{
	for (const char *at = path.ptr, *end = rf_end(path), *slash; end - at >= RF_SHORTEST_KEY_BYTES;
	     at = slash + 1) {
		slash = rf_find(at, end, '/');
		if (slash - at >= RF_SHORTEST_KEY_BYTES && rf_has_vendor_prefix(rf_str_between(at, slash)))
			return true;
	}
	return false;
}

static size_t method_length(struct rf_str line)
{
	size_t length = 0;
	while (length < line.len && (g_ascii_isupper(line.ptr[length]) || line.ptr[length] == '-'))
		length++;
	return length > 1 && length < line.len && line.ptr[length] == ' ' ? length : 0;
}

void rf_split_request(struct rf_str line, struct rf_str *method, struct rf_str *url)
{
	*method = (struct rf_str){ line.ptr, method_length(line) };
	*url = (struct rf_str){ line.ptr, 0 };
	if (method->len == 0)
		return;
	const char *begin = line.ptr + method->len + 1, *end = line.ptr + line.len;
	size_t repeated = *begin == '/' ? 0 : method_length(rf_str_between(begin, end));
	if (repeated) /* API Gateway's route key holds the method again */
		begin += repeated + 1;
	const char *space = end - begin > 9 && end[-9] == ' ' ? end - 9 : memrchr(begin, ' ', (size_t)(end - begin));
	if (space && rf_str_starts(rf_str_between(space, end), RF_STR(" HTTP/")))
		end = space;
	*url = rf_str_between(begin, end);
}

/* The name of the `name=value` that begins the text, whose `=` may be escaped; empty if there is none. */
static struct rf_str parameter_name(struct rf_str text)
{
	size_t length = 0;
	while (length < MIN(text.len, LONGEST_PARAMETER_NAME_BYTES) && text.ptr[length] &&
	       (g_ascii_isalnum(text.ptr[length]) || strchr("_-.[]", text.ptr[length])))
		length++;
	struct rf_str rest = { text.ptr + length, text.len - length };
	bool has_value = rf_str_starts(rest, RF_STR("=")) || rf_str_starts(rest, RF_STR("%3D")) ||
			 rf_str_starts(rest, RF_STR("%3d"));
	return (struct rf_str){ text.ptr, has_value ? length : 0 };
}

/* Java servers put the session's secret at the end of the path, as `;jsessionid=`. */
static bool names_secret(struct rf_str name)
{
	g_autofree char *text = g_ascii_strdown(name.ptr, (gssize)name.len);
	return rf_is_key_field(text) || strstr(text, "sess") || strstr(text, "passw");
}

/* The bytes of the mark that begins the text, if a query's parameter can follow it: & or an escaped ?, # or &. */
static size_t query_mark_bytes(struct rf_str text)
{
	static const char *const marks[] = { "&", "%3F", "%23", "%26", "%253F" };
	for (size_t i = 0; (*text.ptr == '&' || *text.ptr == '%') && i < G_N_ELEMENTS(marks); i++)
		if (text.len >= strlen(marks[i]) && g_ascii_strncasecmp(text.ptr, marks[i], strlen(marks[i])) == 0)
			return strlen(marks[i]);
	return 0;
}

/* Clients get the `?` wrong, and their keys land in the path. Returns where such parameters start, or `end`. */
static const char *stray_parameters_start(const char *begin, const char *end)
{
	for (const char *at = begin; at < end; at++) {
		bool splits_path = *at == ';' || *at == '/';
		size_t mark_bytes = splits_path ? 1 : query_mark_bytes(rf_str_between(at, end));
		struct rf_str name = mark_bytes ? parameter_name(rf_str_between(at + mark_bytes, end)) : RF_STR("");
		if (name.len && (!splits_path || names_secret(name)))
			return at + (*at == '/');
	}
	return end;
}

struct rf_str rf_path_without_query(struct rf_str url, struct rf_str *query)
{
	const char *begin = url.ptr, *end = rf_end(url), *mark = rf_find_either(begin, end, '?', '#');
	const char *cut = rf_find_either(begin, mark, '=', '%') < mark ? stray_parameters_start(begin, mark) : mark;
	/* A `;session` parameter is left out of the query, since it does not say what was requested. */
	const char *query_start = cut < mark && *cut != ';' ? cut : mark + (mark < end);
	*query = rf_str_between(query_start, end);
	return rf_str_between(begin, cut);
}

struct rf_str rf_url_path(struct rf_str url, struct rf_str *query)
{
	*query = RF_STR("");
	if (url.len == 0)
		return url;
	const char *begin = url.ptr, *end = rf_end(rf_path_without_query(url, query));
	const char *slash = *begin == '/' ? NULL : memchr(begin, '/', (size_t)(end - begin));
	if (slash && slash[-1] == ':' && end - slash > 1 && slash[1] == '/') {
		slash = memchr(slash + 2, '/', (size_t)(end - slash - 2));
		return slash ? rf_str_between(slash, end) : RF_STR("/");
	}
	bool after_host_or_method = slash && (slash[-1] == ' ' || memchr(begin, '.', (size_t)(slash - begin)));
	return rf_str_between(after_host_or_method ? slash : begin, end);
}

struct rf_str rf_url_host(struct rf_str url)
{
	size_t method_bytes = method_length(url);
	const char *begin = url.ptr + (method_bytes ? method_bytes + 1 : 0), *end = rf_end(url);
	const char *slash = begin < end ? memchr(begin, '/', (size_t)(end - begin)) : NULL;
	if (!slash || slash == begin)
		return (struct rf_str){ 0 };
	if (slash[-1] == ':' && end - slash > 1 && slash[1] == '/')
		begin = slash + 2;
	else if (!rf_looks_like_domain(rf_str_between(begin, slash)))
		return (struct rf_str){ 0 };
	const char *stop = begin;
	for (; stop < end && *stop != '/' && *stop != '?' && *stop != '#' && *stop != ' '; stop++)
		if (*stop == '@') /* a password may stand before it */
			begin = stop + 1;
	return rf_str_between(begin, stop);
}

/* Removes a last segment `.` or `..`, the latter with the one before it. */
static size_t without_dot_segment(const char *path, size_t length)
{
	if (length >= 2 && memcmp(path + length - 2, "/.", 2) == 0)
		return length - 1;
	if (length < 3 || memcmp(path + length - 3, "/..", 3) != 0)
		return length;
	for (length -= strlen("/.."); length > 0 && path[length - 1] != '/';)
		length--;
	return MAX(length, 1);
}

size_t rf_normalize_path(struct rf_str path, char *normalized)
{
	size_t length = 0;

	for (size_t i = 0; i < path.len; i++) {
		char byte = path.ptr[i];

		if (byte == '%' && i + 2 < path.len && g_ascii_isxdigit(path.ptr[i + 1]) &&
		    g_ascii_isxdigit(path.ptr[i + 2])) {
			byte = (char)(16 * g_ascii_xdigit_value(path.ptr[i + 1]) +
				      g_ascii_xdigit_value(path.ptr[i + 2]));
			i += 2;
		}
		length = byte == '/' ? without_dot_segment(normalized, length) : length;
		if (byte != '/' || length == 0 || normalized[length - 1] != '/')
			normalized[length++] = byte;
	}
	return without_dot_segment(normalized, length);
}
