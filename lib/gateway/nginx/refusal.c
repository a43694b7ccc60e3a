/* Works out how nginx answers a refused request: its status after `error_page`, and any Retry-After. */
#include "gateway/nginx/importer.h"

#define DEFAULT_STATUS "503"

/* The block that makes the page; NULL if the client is sent elsewhere, or if that depends on the request. */
static const struct rf_directive *page_block(struct rf_nginx *nginx, rf_probe *probe, const struct rf_directive *page)
{
	const struct rf_directive *server = rf_nginx_server_of(nginx, nginx->import->site);
	const char *target = rf_directive_last(page);
	struct rf_nginx_uri uri = rf_nginx_uri_moved(nginx->config, page->place, &RF_ASKED_URI, target, NULL);

	if (*target == '@')
		return rf_nginx_named_location(server, target);
	return *target == '/' && uri.middle == RF_URI_NOTHING ? rf_nginx_locate(nginx, probe, server, &uri) : NULL;
}

/* `error_page 503 =429 /slow` and `error_page 503 = @slow` change the status that the client and the log get. */
static const char *status_sent(const struct rf_directive *page, const struct rf_directive *block, const char *status)
{
	const char *changed = rf_directive_option(page, "=");

	if (changed && *changed)
		return changed;
	if (!changed)
		return strstr(rf_directive_last(page), "://") ? "302" : status;
	return block ? rf_directive_argument(rf_directive_child(block, "return"), "") : "";
}

const struct rf_directive *rf_nginx_retry_after_header(const struct rf_directive *block)
{
	g_autoptr(GPtrArray) headers = rf_directives_inherited(block, "add_header");

	for (size_t i = 0; i < headers->len; i++) {
		const struct rf_directive *header = headers->pdata[i];
		if (header->word_count == 4 && g_ascii_strcasecmp(header->words[1], "Retry-After") == 0 &&
		    g_str_equal(header->words[3], "always"))
			return header;
	}
	return NULL;
}

void rf_nginx_describe_refusal(struct rf_nginx *nginx, rf_probe *probe, const struct rf_directive *block,
			       const char *kind, struct rf_applied_limit *applied)
{
	const char *setting = rf_config_printf(nginx->config, "%s_status", kind);
	const char *own = rf_directive_argument(rf_directive_inherited(block, setting), DEFAULT_STATUS);
	const struct rf_directive *page = rf_nginx_error_page(block, own);
	const struct rf_directive *answering = page ? page_block(nginx, probe, page) : block;
	const char *sent = page ? status_sent(page, answering, own) : own;
	const struct rf_directive *header = rf_nginx_retry_after_header(answering ? answering : block);
	int64_t status = 0, wait_s = 0;

	if (!rf_config_number(sent, 400, 599, &status) && rf_config_number(own, 400, 599, &status) && page &&
	    rf_probe_is_final(probe))
		rf_config_note(nginx->config, page->place,
			       "refusals get the status of this page, which is no error: calibrate finds them only by "
			       "$%s",
			       setting);
	applied->status = (int)status;
	if (page && *rf_directive_last(page) == '/')
		nginx->refusal_uri_page = page;
	rf_nginx_variables_refuse(nginx->variables, setting, sent);
	if (header)
		rf_config_number(rf_nginx_variables_expand(nginx->variables, header->place, header->words[2]), 0,
				 RF_MOST_PERIOD_US / RF_SECOND_US, &wait_s);
	applied->retry_after_us = wait_s ? wait_s * RF_SECOND_US : RF_RETRY_AFTER_NONE;
	if (answering && answering != block && rf_probe_is_final(probe)) {
		g_hash_table_insert(nginx->refusal_pages, (void *)block, (void *)answering);
		rf_nginx_note_unlogged(nginx, answering);
	}
}
