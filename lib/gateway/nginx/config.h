/* nginx's configuration syntax, read into a tree of directives with every `include` in place. */
#pragma once

#include "gateway/config/directive.h"

/* The root has the files' directives as its children. A file may also be the output of `nginx -T`. */
const struct rf_directive *rf_nginx_parse(rf_config *config, const char *const *paths, GError **error);
