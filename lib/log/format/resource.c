/* Finds whether a path is an asset's, and else its last segment that is a number. */
#include "log/format/resource.h"

#include "trace/block.h"

#define LONGEST_EXTENSION_BYTES 5

uint32_t rf_resource_of_method(struct rf_str method)
{
	return rf_str_equal(method, RF_STR("GET")) || rf_str_equal(method, RF_STR("HEAD")) ? RF_RESOURCE_READ : 0;
}

static bool is_asset(struct rf_str path)
{
	static const char *const extensions[] = { "js",	  "mjs",  "css", "map", "png",	"jpg",	 "jpeg", "gif", "svg",
						  "webp", "avif", "ico", "xbm", "woff", "woff2", "ttf",	 "otf", "eot" };
	size_t length = 0;
	while (length < MIN(path.len, LONGEST_EXTENSION_BYTES + 1) && path.ptr[path.len - length - 1] != '.')
		length++;
	if (length == path.len || length > LONGEST_EXTENSION_BYTES)
		return false;
	for (size_t i = 0; i < G_N_ELEMENTS(extensions); i++)
		if (strlen(extensions[i]) == length &&
		    g_ascii_strncasecmp(path.ptr + path.len - length, extensions[i], length) == 0)
			return true;
	return false;
}

/* A number may have an extension, as in /orders/17.json. That of /page/17 is no id. */
uint32_t rf_resource_of_path(struct rf_str path)
{
	if (is_asset(path))
		return RF_RESOURCE_ASSET;
	for (size_t end = path.len, begin; end > 0; end = begin - (begin > 0)) {
		for (begin = end; begin > 0 && path.ptr[begin - 1] != '/';)
			begin--;
		uint32_t id = 0;
		size_t at = begin;
		for (; at < end && g_ascii_isdigit(path.ptr[at]); at++)
			id = id * 10 + (uint32_t)(path.ptr[at] - '0');
		if (at == begin ||
		    (at < end && (path.ptr[at] != '.' || at + 1 == end || !g_ascii_isalpha(path.ptr[at + 1]))))
			continue;
		bool is_page = begin >= 5 && memcmp(path.ptr + begin - 5, "page/", 5) == 0;
		return is_page ? 0 : (id + 1) << RF_RESOURCE_ID_SHIFT;
	}
	return 0;
}
