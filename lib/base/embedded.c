/* Looks up a compiled-in file by its path. */
#include "base/embedded.h"

#include <string.h>

const char *rf_embedded(const char *path)
{
	for (const struct rf_embedded_file *file = rf_embedded_files; file->path; file++)
		if (strcmp(file->path, path) == 0)
			return file->text;
	return NULL;
}
