/* Works out the status and the Retry-After of an answer that HAProxy gives itself, from the rule or an error file. */
#include "gateway/haproxy/transaction.h"

#define NO_SERVER_STATUS 503

void rf_haproxy_set_retry_after(struct rf_haproxy_reply *reply, const struct rf_directive *line, const char *value)
{
	int64_t wait_s = 0;
	bool is_fixed = rf_config_number(value, 0, INT32_MAX, &wait_s);

	/* In a limit, a wait of 0 stands for the real one. */
	reply->retry_after_us = is_fixed ? MAX(wait_s * RF_SECOND_US, RF_MS_US) : RF_RETRY_AFTER_EXACT;
	reply->computed_by = is_fixed ? NULL : line;
}

/* The client gets the file's own status line, though the log has the status that the file stands for. */
static void read_error_file(struct rf_haproxy *haproxy, const struct rf_directive *line, const char *name,
			    struct rf_haproxy_reply *reply)
{
	const char *path = rf_haproxy_path(haproxy->config, name ? name : "", line->place);
	const char *text = g_hash_table_lookup(haproxy->error_files, path);
	int64_t status = reply->status;

	if (!text) {
		text = rf_config_include(haproxy->config, path, line->place, NULL);
		text = text ? text : "";
		g_hash_table_insert(haproxy->error_files, (void *)path, (void *)text);
	}
	g_auto(GStrv) lines = g_strsplit(text, "\n", 100);
	g_auto(GStrv) first = g_strsplit(lines[0] ? g_strchomp(lines[0]) : "", " ", 3);
	if (first[0] && rf_config_number(first[1], 200, 599, &status))
		reply->status = (int)status;
	for (char **header = lines; *header && *g_strchomp(*header); header++)
		if (g_ascii_strncasecmp(*header, "retry-after:", strlen("retry-after:")) == 0)
			rf_haproxy_set_retry_after(reply, line, g_strchug(strchr(*header, ':') + 1));
}

/* Reads a line such as `errorfile 429 slow.http`, if it is for the reply's status. */
static bool read_errorfile(struct rf_haproxy *haproxy, const struct rf_directive *line, const char *status,
			   struct rf_haproxy_reply *reply)
{
	if (!rf_directive_is(line, "errorfile") || line->word_count < 3 || !g_str_equal(line->words[1], status))
		return false;
	read_error_file(haproxy, line, line->words[2], reply);
	return true;
}

/* Looks for the status in the http-errors section of this name. */
static bool read_error_section(struct rf_haproxy *haproxy, const char *name, const char *status,
			       struct rf_haproxy_reply *reply)
{
	for (size_t i = 0; i < haproxy->root->children->len; i++) {
		const struct rf_directive *section = haproxy->root->children->pdata[i];

		if (!rf_directive_is(section, "http-errors") || g_strcmp0(section->words[1], name) != 0)
			continue;
		for (size_t line = section->children->len; line-- > 0;)
			if (read_errorfile(haproxy, section->children->pdata[line], status, reply))
				return true;
	}
	return false;
}

/* Reads the reply that a rule or an http-error line spells out. False if it leaves that to the proxy's error files. */
static bool read_own_reply(struct rf_haproxy *haproxy, const struct rf_directive *line, const char *status,
			   struct rf_haproxy_reply *reply)
{
	size_t end = rf_haproxy_condition_start(line);
	bool is_own = false;

	for (size_t i = 1; i < end; i++) {
		const char *word = line->words[i];

		if (g_str_equal(word, "default-errorfiles"))
			return false;
		if (RF_ONE_OF(word, "errorfile", "errorfiles")) {
			reply->retry_after_us = RF_RETRY_AFTER_NONE;
			if (g_str_equal(word, "errorfiles"))
				return read_error_section(haproxy, line->words[i + 1], status, reply);
			read_error_file(haproxy, line, line->words[i + 1], reply);
			return true;
		}
		is_own |= RF_ONE_OF(word, "hdr", "content-type", "string", "lf-string", "file", "lf-file");
		if (g_str_equal(word, "hdr") && i + 2 < end &&
		    g_ascii_strcasecmp(line->words[i + 1], "retry-after") == 0)
			rf_haproxy_set_retry_after(reply, line, line->words[i + 2]);
	}
	return is_own;
}

static bool read_error_line(struct rf_haproxy *haproxy, const struct rf_directive *line, const char *status,
			    struct rf_haproxy_reply *reply)
{
	if (rf_directive_is(line, "http-error") && g_strcmp0(rf_directive_after(line, "status"), status) == 0) {
		read_own_reply(haproxy, line, status, reply);
		return true;
	}
	if (g_str_has_prefix(line->words[0], "errorloc") && g_strcmp0(line->words[1], status) == 0) {
		reply->status = rf_directive_is(line, "errorloc303") ? 303 : 302;
		return true;
	}
	if (rf_directive_is(line, "errorfiles") && (line->word_count == 2 || g_strv_contains(line->words, status)))
		return read_error_section(haproxy, line->words[1], status, reply);
	return read_errorfile(haproxy, line, status, reply);
}

static bool read_proxy_errors(struct rf_haproxy *haproxy, const struct rf_haproxy_proxy *proxy, const char *status,
			      struct rf_haproxy_reply *reply)
{
	for (const struct rf_directive *section = proxy ? proxy->section : NULL; section;
	     section = rf_haproxy_defaults(section))
		for (size_t i = section->children->len; i-- > 0;)
			if (read_error_line(haproxy, section->children->pdata[i], status, reply))
				return true;
	return false;
}

int rf_haproxy_status_of(const struct rf_haproxy_rule *rule)
{
	static const struct {
		const char *action;
		int status;
	} defaults[] = { { "deny", 403 }, { "tarpit", 500 }, { "redirect", 302 },
			 { "auth", 401 }, { "reject", 0 },   { "silent-drop", 0 } };
	const char *const *words = rule->line->words;
	int64_t status = 200;

	for (size_t i = 0; i < G_N_ELEMENTS(defaults); i++)
		status = g_str_equal(defaults[i].action, rf_haproxy_action_name(rule)) ? defaults[i].status : status;
	for (size_t i = rule->action_word; i < rf_haproxy_condition_start(rule->line); i++)
		if (RF_ONE_OF(words[i], "status", "deny_status", "code"))
			rf_config_number(words[i + 1], 200, 599, &status);
	return (int)status;
}

struct rf_haproxy_reply rf_haproxy_reply_of(const struct rf_haproxy_transaction *transaction)
{
	struct rf_haproxy *haproxy = transaction->haproxy;
	const struct rf_haproxy_rule *rule = transaction->answer;
	int status = rule ? rf_haproxy_status_of(rule) : NO_SERVER_STATUS;
	struct rf_haproxy_reply reply = { status, status, RF_RETRY_AFTER_NONE };
	g_autofree char *code = g_strdup_printf("%d", status);
	const char *action = rule ? rf_haproxy_action_name(rule) : "deny";

	if (rule &&
	    (!RF_ONE_OF(action, "deny", "tarpit", "return") || read_own_reply(haproxy, rule->line, code, &reply)))
		return reply;
	if (g_str_equal(action, "return") && !g_strv_contains(rule->line->words, "default-errorfiles"))
		return reply;
	if (!read_proxy_errors(haproxy, transaction->backend, code, &reply))
		read_proxy_errors(haproxy, transaction->frontend, code, &reply);
	return reply;
}
