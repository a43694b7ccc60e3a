/* Looks up the name of each role that a field can have, and the columns that it feeds. */
#include "log/format/roles.h"

#include <string.h>

#define X(id, name, fields) { name, fields },
static const struct {
	const char *name;
	rf_fields fields;
} roles[] = { RF_ROLES(X) };
#undef X

enum rf_role rf_role_named(const char *name)
{
	enum rf_role role = 0;
	while (role < RF_ROLE_CUSTOM && g_strcmp0(roles[role].name, name) != 0)
		role++;
	return role;
}

const char *rf_role_name(enum rf_role role)
{
	return role < RF_ROLE_CUSTOM ? roles[role].name : NULL;
}

rf_fields rf_role_fields(enum rf_role role)
{
	if (role >= RF_ROLE_AMOUNT)
		return RF_FIELD_BIT(RF_FIELD_AMOUNT + role - RF_ROLE_AMOUNT);
	return role < RF_ROLE_CUSTOM ? roles[role].fields : RF_FIELD_BIT(RF_FIELD_CUSTOM + role - RF_ROLE_CUSTOM);
}

enum rf_role rf_role_of_field(enum rf_field field)
{
	enum rf_role role = 0;
	while (!(rf_role_fields(role) & RF_FIELD_BIT(field)))
		role++;
	return role;
}

const char *rf_value_of_role(const char *const *pairs, const char *role)
{
	for (; pairs && *pairs; pairs++)
		if (g_str_has_prefix(*pairs, role) && (*pairs)[strlen(role)] == '=')
			return *pairs + strlen(role) + 1;
	return NULL;
}
