/* Finds whether a path is an asset's, and else the sum of its segments that are numbers. */
#include "log/request/resource.h"

#include "log/text/scan.h"
#include "trace/block.h"

#define LONGEST_EXTENSION_BYTES 5

uint32_t rf_resource_of_method(struct rf_str method)
{
	return rf_str_equal(method, RF_STR("GET")) || rf_str_equal(method, RF_STR("HEAD")) ? RF_RESOURCE_READ : 0;
}

static bool is_asset_extension(struct rf_str extension)
{
	static const char *const extensions[] = { "js",	  "mjs",  "css", "map", "png",	"jpg",	 "jpeg", "gif", "svg",
						  "webp", "avif", "ico", "xbm", "woff", "woff2", "ttf",	 "otf", "eot" };
	for (size_t i = 0; i < G_N_ELEMENTS(extensions); i++)
		if (strlen(extensions[i]) == extension.len &&
		    g_ascii_strncasecmp(extension.ptr, extensions[i], extension.len) == 0)
			return true;
	return false;
}

static bool is_asset(struct rf_str path)
{
	const char *end = path.ptr + path.len;
	for (const char *dot = end - MIN(path.len, LONGEST_EXTENSION_BYTES + 1); dot < end; dot++)
		if (*dot == '.' && is_asset_extension(rf_str_between(dot + 1, end)))
			return true;
	return false;
}

/*
 * The sum moves by 1 whichever of the ids does. A number may have an extension, as in /orders/17.json; that of /page/17
 * is no id.
 */
uint32_t rf_resource_of_path(struct rf_str path)
{
	if (is_asset(path))
		return RF_RESOURCE_ASSET;
	const char *end = path.ptr + path.len;
	uint32_t sum = 0;
	for (const char *at = path.ptr; at + 1 < end; at++) {
		if (!((*at == '/') & rf_is_digit(at[1])))
			continue;
		bool is_page = at - path.ptr >= 4 && memcmp(at - 4, "page", 4) == 0;
		uint32_t id = 0;
		for (; at + 1 < end && rf_is_digit(at[1]); at++)
			id = id * 10 + (uint32_t)(at[1] - '0');
		bool ends_segment =
			at + 1 == end || at[1] == '/' || (at[1] == '.' && at + 2 < end && !rf_is_digit(at[2]));
		sum = ends_segment && !is_page ? MAX(sum, 1) + id : sum;
	}
	return sum << RF_RESOURCE_ID_SHIFT;
}
