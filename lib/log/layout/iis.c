/*
 * Splits an IIS log that has lost its #Fields line. IIS writes whichever columns are turned on in one fixed order, so
 * the method and the row of numbers that starts with the status show where the others stand.
 */
#include "log/layout/layout.h"

#define MOST_WORDS 32

enum {
	DATE,
	TIME,
	SERVER,
	METHOD,
	STEM,
	QUERY,
	PORT,
	USER,
	CLIENT,
	AGENT,
	REFERRER,
	STATUS,
	SUBSTATUS,
	WIN32_STATUS,
	TIME_TAKEN,
	FIELDS
};

static const char *const names[FIELDS] = {
	"date",	       "time", "s-ip",		 "cs-method",	"cs-uri-stem", "cs-uri-query", "s-port",
	"cs-username", "c-ip", "cs(User-Agent)", "cs(Referer)", "sc-status",   "sc-substatus", "sc-win32-status",
	"time-taken",
};

static bool is_whole_number(struct rf_str word)
{
	return word.len && strspn(word.ptr, G_CSET_DIGITS) >= word.len;
}

/* The status, its substatus and Windows' are followed by the time taken, perhaps after two counts of bytes. */
static bool take_numbers(const struct rf_str *words, size_t first, size_t count, struct rf_str *values)
{
	size_t status = first, numbers = 0;
	while (status < count && !(words[status].len == 3 && is_whole_number(words[status])))
		status++;
	while (status + numbers < count && is_whole_number(words[status + numbers]))
		numbers++;
	if (numbers != 4 && numbers != 6)
		return false;
	memcpy(&values[STATUS], &words[status], 3 * sizeof(*words));
	values[TIME_TAKEN] = words[status + numbers - 1];
	first += rf_str_starts(words[first], RF_STR("HTTP/"));
	values[AGENT] = first < status ? words[first] : (struct rf_str){ 0 };
	values[REFERRER] = first + 2 == status ? words[first + 1] : (struct rf_str){ 0 };
	return true;
}

static int split_iis(const rf_layout *layout, struct rf_str record, size_t needed, struct rf_split *into)
{
	(void)layout;
	(void)needed;
	struct rf_str words[MOST_WORDS], *values = into->values;
	size_t count = 0, server = 2;
	for (const char *at = record.ptr, *end = rf_end(record); at < end && count < MOST_WORDS;
	     at += words[count++].len + 1)
		words[count] = rf_str_between(at, rf_find_either(at, end, ' ', '\t'));
	/* The names of the site and of the computer may precede the server's address, which the method follows. */
	while (server < 4 && server + 2 < count && *words[server + 2].ptr != '/' && *words[server + 2].ptr != '*')
		server++;
	size_t client = server + CLIENT - SERVER;
	if (client >= count || !is_whole_number(words[server + PORT - SERVER]) ||
	    !take_numbers(words, client + 1, count, values))
		return RF_FLAW_SHAPE;
	memcpy(values, words, 2 * sizeof(*words));
	memcpy(&values[SERVER], &words[server], (CLIENT - SERVER + 1) * sizeof(*words));
	return RF_RECORD_READ;
}

rf_layout *rf_iis_layout(void)
{
	rf_layout *layout = rf_layout_new(sizeof(*layout));
	layout->split = split_iis;
	for (size_t field = 0; field < FIELDS; field++)
		rf_layout_add(layout, names[field]);
	return layout;
}
