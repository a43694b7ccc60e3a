/* Finds whether a path is an asset's, and else the sum of its segments that are numbers. */
#include "log/format/resource.h"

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

static bool is_digit(char c)
{
	return (unsigned char)(c - '0') < 10;
}

/* The sum moves by 1 whichever of the ids does. A number may have an extension, as in /orders/17.json; that of /page/17
 * is no id. */
uint32_t rf_resource_of_path(struct rf_str path)
{
	const char *end = path.ptr + path.len, *at = end;
	uint32_t sum = 0, id = 0, place = 1;
	bool is_number = true, has_digits = false;
	while (at > path.ptr) {
		char c = *--at;
		if (is_digit(c)) {
			id += (uint32_t)(c - '0') * place;
			place *= 10;
			has_digits = true;
		} else if (c == '/' && is_number && has_digits) {
			bool is_page = at - path.ptr >= 4 && memcmp(at - 4, "page", 4) == 0;
			sum = is_page ? sum : MAX(sum, 1) + id;
			has_digits = false;
			id = 0;
			place = 1;
		} else if (c == '.' && end - at <= LONGEST_EXTENSION_BYTES + 1 &&
			   is_asset_extension(rf_str_between(at + 1, end))) {
			return RF_RESOURCE_ASSET;
		} else {
			is_number = c == '/' || (c == '.' && !is_number);
			has_digits = false;
			id = 0;
			place = 1;
		}
	}
	return sum << RF_RESOURCE_ID_SHIFT;
}
