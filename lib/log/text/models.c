/* Lists the families of models, and the paths at which providers and proxies serve them. */
#include "log/text/models.h"

static const char *const families[] = { "gpt-",	     "chatgpt",	       "claude",    "gemini",	"gemma", "llama",
					"mistral",   "mixtral",	       "codestral", "deepseek", "qwen",	 "grok-",
					"command-r", "text-embedding", "o1-",	    "o3-",	"o4-" };

#define ENDPOINT(text)                 \
	{                              \
		text, sizeof(text) - 1 \
	}

static const struct rf_str endpoints[] = {
	ENDPOINT("/chat/completions"),
	ENDPOINT("/v1/completions"),
	ENDPOINT("/embeddings"),
	ENDPOINT("/v1/messages"),
	ENDPOINT("/v1/responses"),
	ENDPOINT(":generateContent"),
	ENDPOINT(":streamGenerateContent"),
	ENDPOINT(":rawPredict"),
	ENDPOINT(":streamRawPredict"),
	ENDPOINT("/converse"),
	ENDPOINT("/converse-stream"),
	ENDPOINT("/invoke-with-response-stream"),
};

bool rf_looks_like_model(struct rf_str value)
{
	if (*value.ptr == '/' || rf_contains(value, RF_STR("://")))
		return false;
	g_autofree char *name = g_ascii_strdown(value.ptr, (gssize)value.len);
	for (size_t i = 0; i < G_N_ELEMENTS(families); i++) {
		const char *found = strstr(name, families[i]);
		if (found && (found == name || !g_ascii_isalnum(found[-1])))
			return true;
	}
	return false;
}

static bool maps(const char *entry, const char *role_and_sign, const char *word)
{
	g_autofree char *lower = g_ascii_strdown(entry, -1);
	return g_str_has_prefix(lower, role_and_sign) && strstr(lower + strlen(role_and_sign), word);
}

/* Kong logs tokens for its AI routes, among any others. */
bool rf_maps_model_calls(const char *format, const char *const *mapping)
{
	if (!format || g_str_has_suffix(format, "kong"))
		return false;
	for (; *mapping; mapping++)
		if (maps(*mapping, "path=", "model") || maps(*mapping, "cost=", "token") ||
		    maps(*mapping, "model=", ""))
			return true;
	return false;
}

bool rf_is_opaque_call(struct rf_str method, struct rf_str path, bool to_models)
{
	if (method.len && !rf_str_equal(method, RF_STR("POST")))
		return false;
	for (size_t i = 0; !to_models && i < G_N_ELEMENTS(endpoints); i++) {
		struct rf_str end = endpoints[i];
		if (path.len >= end.len && *(rf_end(path) - end.len) == *end.ptr &&
		    memcmp(rf_end(path) - end.len, end.ptr, end.len) == 0)
			return true;
	}
	return to_models;
}
