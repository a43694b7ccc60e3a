/*
 * Follows a probe through nginx's phases: the server's rewrites, the choice of a location, its rewrites, and then the
 * limits. A request is counted once, in the first block where some limit has a key for it. If there is none, an
 * internal redirect by `try_files`, `index` or `error_page` can still take it to one.
 */
#include "gateway/nginx/importer.h"

#define MOST_REDIRECTS 10 /* as in nginx */
#define MOST_BLOCKS 40 /* over all the ways that are tried for one probe */

struct run {
	struct rf_nginx *nginx;
	rf_probe *probe;
	const struct rf_directive *server;
	const char *kind;
	int blocks_left;
};

/* It is passed by value, so that each way that is tried starts from the same state. */
struct request {
	struct rf_nginx_uri uri;
	int redirects;
	bool had_error_page;
};

struct rewriting {
	enum { GOES_ON, STOPS, ANSWERS } state;
	bool moved; /* the location must be chosen again */
	const char *status; /* of an answer that error_page can take */
};

static const struct rf_directive *enter(struct run *run, const struct rf_directive *block, struct request request);
static const struct rf_directive *start(struct run *run, struct request request);

static bool is_rewrite(const struct rf_directive *directive)
{
	return RF_ONE_OF(directive->words[0], "rewrite", "break");
}

static bool is_return(const struct rf_directive *directive)
{
	return rf_directive_is(directive, "return");
}

static bool has_handler(const struct rf_directive *block)
{
	for (size_t i = 0; i < block->children->len; i++) {
		const struct rf_directive *directive = block->children->pdata[i];
		if (rf_nginx_is_pass(directive) || g_str_has_prefix(directive->words[0], "content_by_") ||
		    RF_ONE_OF(directive->words[0], "stub_status", "empty_gif", "js_content", "perl", "return"))
			return true;
	}
	return false;
}

/* Whether a `return` in this block can keep a request from a limit, or send it to one. Others need no testing. */
static bool return_can_matter(const struct run *run, const struct rf_directive *block)
{
	return block == run->server || run->nginx->import->request->finds_reach ||
	       rf_directive_inherited(block, run->kind) || !has_handler(block) ||
	       rf_directive_child(block, "try_files") || rf_directive_inherited(block, "error_page") ||
	       rf_directive_contains(block, is_rewrite);
}

static void run_rewrite(struct run *run, const struct rf_directive *rewrite, struct request *request,
			struct rewriting *result)
{
	struct rf_nginx *nginx = run->nginx;
	const struct rf_path_test *test = rf_path_cases_test(&nginx->tests, RF_PATH_REGEX, rewrite->words[1]);
	const char *target = rewrite->words[2], *flag = rewrite->word_count > 3 ? rewrite->words[3] : "";

	if (!test || (!rf_regex_matches_all(test->text) &&
		      !rf_nginx_uri_passes(nginx->config, run->probe, rewrite->place, &request->uri, test)))
		return;
	if (RF_ONE_OF(flag, "redirect", "permanent") ||
	    g_regex_match_simple("^(https?://|\\$scheme)", target, G_REGEX_RAW, 0)) {
		result->state = ANSWERS;
		return;
	}
	request->uri = rf_nginx_uri_moved(nginx->config, rewrite->place, &request->uri, target, rewrite->words[1]);
	request->redirects++;
	rf_nginx_variables_set_uri(nginx->variables, &request->uri);
	result->moved = !g_str_equal(flag, "break");
	result->state = *flag ? STOPS : GOES_ON;
}

static void run_rewrites(struct run *run, const struct rf_directive *block, struct request *request,
			 struct rewriting *result)
{
	rf_nginx_variables *variables = run->nginx->variables;

	for (size_t i = 0; i < block->children->len && result->state == GOES_ON; i++) {
		const struct rf_directive *directive = block->children->pdata[i];

		if (rf_directive_is(directive, "if") && directive->children) {
			bool changes_course =
				rf_directive_contains(directive, is_rewrite) ||
				(rf_directive_contains(directive, is_return) && return_can_matter(run, block));
			if (!changes_course)
				rf_nginx_variables_pass(variables, directive);
			else if (rf_nginx_variables_test(variables, directive) == RF_YES)
				run_rewrites(run, directive, request, result);
		} else if (rf_directive_is(directive, "set")) {
			rf_nginx_variables_pass(variables, directive);
		} else if (is_return(directive)) {
			*result =
				(struct rewriting){ ANSWERS,
						    .status = directive->word_count == 2 ? directive->words[1] : NULL };
		} else if (rf_directive_is(directive, "break")) {
			*result = (struct rewriting){ STOPS };
		} else if (rf_directive_is(directive, "rewrite") && directive->word_count > 2) {
			run_rewrite(run, directive, request, result);
		}
	}
}

/* Sends the request to a named location or a URI, as the directive `by` does. */
static const struct rf_directive *redirect(struct run *run, const struct rf_directive *by, const char *target,
					   struct request request)
{
	request.redirects++;
	if (*target == '@') {
		const struct rf_directive *location = rf_nginx_named_location(run->server, target);
		return location ? enter(run, location, request) : NULL;
	}
	if (*target != '/' && *target != '$')
		return NULL;
	request.uri = rf_nginx_uri_moved(run->nginx->config, by->place, &request.uri, target, NULL);
	return start(run, request);
}

const struct rf_directive *rf_nginx_error_page(const struct rf_directive *block, const char *status)
{
	g_autoptr(GPtrArray) pages = rf_directives_inherited(block, "error_page");

	for (size_t i = 0; status && i < pages->len; i++)
		if (rf_directive_after(pages->pdata[i], status))
			return pages->pdata[i];
	return NULL;
}

static const struct rf_directive *follow_error_page(struct run *run, const struct rf_directive *block,
						    const struct rf_directive *page, struct request request)
{
	if (!page || request.had_error_page)
		return NULL;
	request.had_error_page =
		!g_str_equal(rf_directive_argument(rf_directive_inherited(block, "recursive_error_pages"), ""), "on");
	return redirect(run, page, rf_directive_last(page), request);
}

static const struct rf_directive *noting(struct run *run, const struct rf_directive *limiting,
					 const struct rf_directive *about, const char *text)
{
	if (limiting)
		rf_probe_assume(run->probe, about->place, text);
	return limiting;
}

static bool can_find_file(const struct rf_directive *try_files)
{
	for (size_t i = 1; i + 1 < try_files->word_count; i++)
		if (!RF_ONE_OF(try_files->words[i], "", "/dev/null"))
			return true;
	return false;
}

#define NO_FILES "a request that a file answers meets no limit, but the policy takes every request here as finding none"

/* Tries each index file in turn, since the policy cannot know which exists. */
static const struct rf_directive *follow_index(struct run *run, const struct rf_directive *block,
					       struct request request)
{
	struct rf_nginx *nginx = run->nginx;
	const struct rf_directive *index = rf_directive_inherited(block, "index"), *limiting = NULL;
	const char *const *names = index ? index->words + 1 : (const char *const[]){ "index.html", NULL };
	const struct rf_path_test *is_folder = rf_path_cases_test(&nginx->tests, RF_PATH_REGEX, "/$");
	size_t passed = rf_nginx_variables_passed(nginx->variables);

	if (*request.uri.index ||
	    (request.uri.middle != RF_URI_NOTHING && !g_str_equal(request.uri.head, request.uri.removed)) ||
	    request.uri.middle == RF_URI_UNKNOWN ||
	    !rf_nginx_uri_passes(nginx->config, run->probe, block->place, &request.uri, is_folder))
		return NULL;
	request.redirects++;
	for (; *names && !limiting; names++) {
		rf_nginx_variables_go_back(nginx->variables, passed);
		request.uri.index = **names == '/' ? "" : *names;
		limiting = **names == '/' ? redirect(run, index ? index : block, *names, request) : start(run, request);
	}
	return noting(run, limiting, index ? index : block,
		      "the policy takes every path that ends in / as a folder with an index file, which is limited");
}

/* Notes the redirects and subrequests that only some requests take, and that lead to a limit. */
static void note_other_ways(struct run *run, const struct rf_directive *block, struct request request)
{
	static const char *const names[] = { "error_page", "auth_request", "mirror" };
	size_t passed = rf_nginx_variables_passed(run->nginx->variables);

	for (size_t n = request.had_error_page; n < G_N_ELEMENTS(names); n++) {
		g_autoptr(GPtrArray) ways = rf_directives_inherited(block, names[n]);
		for (size_t i = 0; i < ways->len; i++) {
			const struct rf_directive *way = ways->pdata[i];
			/* A refusal's page is for requests that were counted already. */
			if (way->word_count <= 4 && RF_ONE_OF(way->words[1], "418", "429") && n == 0)
				continue;
			rf_nginx_variables_go_back(run->nginx->variables, passed);
			noting(run,
			       redirect(run, way, rf_directive_last(way),
					(struct request){ request.uri, MOST_REDIRECTS - 2, true }),
			       way,
			       "this sends requests that met no limit to a location with one, which the policy leaves "
			       "out");
		}
	}
}

/* Where a request goes on to, from a block whose limits did not count it. */
static const struct rf_directive *leave(struct run *run, const struct rf_directive *block, struct request request)
{
	const struct rf_directive *try_files = rf_directive_child(block, "try_files"), *limiting = NULL;
	const struct rf_directive *missing_page = rf_nginx_error_page(block, "404");
	size_t passed = rf_nginx_variables_passed(run->nginx->variables);

	if (try_files) {
		const char *last = rf_directive_last(try_files);
		const struct rf_directive *page = *last == '=' ? rf_nginx_error_page(block, last + 1) : NULL;

		limiting = page && rf_directive_option(page, "=") ? follow_error_page(run, block, page, request)
								  : redirect(run, try_files, last, request);
		if (!can_find_file(try_files))
			return limiting;
		if (noting(run, limiting, try_files, NO_FILES))
			return limiting;
	}
	rf_nginx_variables_go_back(run->nginx->variables, passed);
	limiting = has_handler(block) ? NULL : follow_index(run, block, request);
	if (limiting)
		return limiting;
	rf_nginx_variables_go_back(run->nginx->variables, passed);
	if (!try_files && !has_handler(block) && missing_page && rf_directive_option(missing_page, "="))
		limiting = noting(run, follow_error_page(run, block, missing_page, request), missing_page, NO_FILES);
	if (!limiting && request.redirects < MOST_REDIRECTS - 2)
		note_other_ways(run, block, request);
	return limiting;
}

static bool counts_request(struct run *run, const struct rf_directive *block)
{
	g_autoptr(GPtrArray) limits = rf_directives_inherited(block, run->kind);
	bool counts = run->nginx->import->request->finds_reach;

	for (size_t i = 0; i < limits->len && !run->nginx->import->request->finds_reach; i++) {
		const struct rf_nginx_limit *limit = g_hash_table_lookup(run->nginx->zone_limits, limits->pdata[i]);

		rf_probe_mark_reached(run->probe, limit->applied.place);
		counts |= *rf_nginx_variables_expand(run->nginx->variables, limit->zone->place,
						     limit->zone->words[1]) != '\0';
	}
	return counts;
}

/* A method that `limit_except` does not list gets that block's settings, which have the limits but no rewrites. */
static bool is_excepted_method(struct run *run, const struct rf_directive *block)
{
	const struct rf_directive *except = rf_directive_child(block, "limit_except");

	for (size_t i = 1; except && i < except->word_count; i++) {
		g_autofree char *method = g_ascii_strup(except->words[i], -1);
		const char *regex = rf_config_printf(run->nginx->config,
						     g_str_equal(method, "GET") ? "^(%s|HEAD)$" : "^%s$", method);

		if (rf_probe_matches(run->probe, except->place, rf_probe_attribute(run->probe, RF_METHOD), regex))
			return false;
	}
	return except != NULL;
}

static const struct rf_directive *choose_location(struct run *run, struct request request)
{
	const struct rf_directive *block = rf_nginx_locate(run->nginx, run->probe, run->server, &request.uri);

	if (block && request.redirects == 0 && rf_directive_inherited(block, "internal"))
		return follow_error_page(run, block, rf_nginx_error_page(block, "404"), request);
	return block ? enter(run, block, request) : NULL;
}

static const struct rf_directive *enter(struct run *run, const struct rf_directive *block, struct request request)
{
	struct rewriting result = { GOES_ON };
	const struct rf_directive *limiting;

	if (request.redirects > MOST_REDIRECTS || run->blocks_left-- <= 0)
		return NULL;
	rf_nginx_variables_set_uri(run->nginx->variables, &request.uri);
	bool is_excepted = is_excepted_method(run, block);
	if (block != run->server && !is_excepted)
		run_rewrites(run, block, &request, &result);
	if (result.state == ANSWERS)
		limiting = follow_error_page(run, block, rf_nginx_error_page(block, result.status), request);
	else if (result.moved)
		limiting = choose_location(run, request);
	else
		limiting = counts_request(run, block) ? block : is_excepted ? NULL : leave(run, block, request);
	for (; limiting && block && rf_probe_is_final(run->probe); block = block->parent)
		g_hash_table_add(run->nginx->passed_blocks, (void *)block);
	return limiting;
}

static const struct rf_directive *start(struct run *run, struct request request)
{
	struct rewriting result = { GOES_ON };

	if (request.redirects > MOST_REDIRECTS)
		return NULL;
	rf_nginx_variables_set_uri(run->nginx->variables, &request.uri);
	run_rewrites(run, run->server, &request, &result);
	if (result.state == ANSWERS)
		return follow_error_page(run, run->server, rf_nginx_error_page(run->server, result.status), request);
	return choose_location(run, request);
}

static bool has_limits(const struct rf_nginx *nginx, const struct rf_directive *server, const char *kind)
{
	for (size_t i = 0; i < nginx->limits->len; i++) {
		const struct rf_directive *limit = nginx->limits->pdata[i];
		if (rf_directive_is(limit, kind) &&
		    (rf_directive_within(limit, server) || rf_directive_within(server, limit->parent)))
			return true;
	}
	return false;
}

const struct rf_directive *rf_nginx_limiting_block(struct rf_nginx *nginx, rf_probe *probe, const char *kind)
{
	struct run run = { nginx, probe, rf_nginx_server_of(nginx, nginx->import->site), kind, MOST_BLOCKS };

	if (!has_limits(nginx, run.server, kind) && !nginx->import->request->finds_reach)
		return NULL;
	return start(&run, (struct request){ RF_ASKED_URI });
}
