/* Generates the JSON Schema of the policy file, for editors, from the same tables of keys that the reader uses. */
#include "policy/keys.h"

#include <cJSON.h>

#define TEXTS "{\"type\": [\"string\", \"array\"], \"items\": {\"type\": \"string\"}}"

static const char *const type_schemas[] = {
	[RF_KEY_TEXT] = "{\"type\": [\"string\", \"number\"]}",
	[RF_KEY_TEXTS] = TEXTS,
	[RF_KEY_FLAG] = "{\"type\": \"boolean\"}",
	[RF_KEY_COUNT] = "{\"type\": [\"integer\", \"string\"], \"pattern\": \"^[0-9][0-9_.]* *[kKM]?$\"}",
	[RF_KEY_INT] = "{\"type\": \"integer\"}",
	[RF_KEY_DURATION] = "{\"type\": [\"string\", \"integer\"]}",
	[RF_KEY_SHARE] = "{\"type\": [\"string\", \"number\"]}",
	[RF_KEY_CALLER_LIST] = "{\"type\": [\"array\", \"object\", \"string\", \"null\"]}",
	[RF_KEY_LIMITS] = RF_SCHEMA_LIST(RF_SCHEMA_TEXT_OR(RF_SCHEMA_OF("limit"))),
};

static cJSON *key_schema(const struct rf_key *key)
{
	cJSON *schema = cJSON_Parse(key->choices ? "{}" : key->schema ? key->schema : type_schemas[key->type]);
	if (key->choices)
		cJSON_AddItemToObject(schema, "enum",
				      cJSON_CreateStringArray(key->choices, (int)g_strv_length((char **)key->choices)));
	if (key->most) {
		cJSON_AddNumberToObject(schema, "minimum", (double)key->least);
		cJSON_AddNumberToObject(schema, "maximum", (double)key->most);
	}
	cJSON_AddStringToObject(schema, "description", key->help);
	return schema;
}

/* Makes `schema` an object with no other keys than those added to what this returns. */
static cJSON *add_properties(cJSON *schema)
{
	cJSON_AddItemToObject(schema, "type", cJSON_Parse("[\"object\", \"null\"]"));
	cJSON_AddFalseToObject(schema, "additionalProperties");
	return cJSON_AddObjectToObject(schema, "properties");
}

static void add_keys(cJSON *properties, const struct rf_key *keys)
{
	for (const struct rf_key *key = keys; key->name; key++)
		cJSON_AddItemToObject(properties, key->name, key_schema(key));
}

/* Makes `schema` an object with these keys, and returns its `properties`. */
static cJSON *describe_keys(cJSON *schema, const struct rf_key *keys)
{
	cJSON *properties = add_properties(schema);
	add_keys(properties, keys);
	return properties;
}

static void describe_input(cJSON *schema)
{
	cJSON *properties = add_properties(schema);
	for (const struct rf_log_setting *setting = rf_log_setting_table; setting->flag; setting++) {
		struct rf_key key = { .type = setting->argument ? RF_KEY_TEXT : RF_KEY_FLAG, .help = setting->help };
		if (setting->repeats)
			key.schema = "{\"type\": [\"array\", \"object\", \"string\", \"integer\"]}";
		cJSON_AddItemToObject(properties, setting->key, key_schema(&key));
	}
}

static void describe_algorithms(cJSON *schema)
{
	cJSON *choices = cJSON_AddArrayToObject(schema, "oneOf");
	for (const struct rf_algorithm *const *algorithm = rf_algorithms; *algorithm; algorithm++) {
		cJSON *choice = cJSON_CreateObject();
		cJSON_AddStringToObject(choice, "const", (*algorithm)->name);
		cJSON_AddStringToObject(choice, "description", (*algorithm)->summary);
		cJSON_AddItemToArray(choices, choice);
	}
}

char *rf_policy_schema(void)
{
	cJSON *schema = cJSON_CreateObject();
	cJSON_AddStringToObject(schema, "$schema", "http://json-schema.org/draft-07/schema#");
	cJSON_AddStringToObject(schema, "title", "ratefit policy");
	describe_keys(schema, rf_policy_keys);
	cJSON *definitions = cJSON_AddObjectToObject(schema, "definitions");
	describe_input(cJSON_AddObjectToObject(definitions, "input"));
	describe_keys(cJSON_AddObjectToObject(definitions, "fitted_to"), rf_fitted_keys);
	cJSON *route = cJSON_AddObjectToObject(definitions, "route");
	describe_keys(route, rf_route_keys);
	cJSON_ReplaceItemInObject(route, "additionalProperties",
				  cJSON_Parse(RF_SCHEMA_TERM)); /* the user's own fields */
	describe_keys(cJSON_AddObjectToObject(definitions, "limit"), rf_limit_keys);
	describe_algorithms(cJSON_AddObjectToObject(definitions, "algorithm"));
	describe_keys(cJSON_AddObjectToObject(definitions, "tier"), rf_tier_keys);
	describe_keys(cJSON_AddObjectToObject(definitions, "caller"), rf_assignment_keys);
	describe_keys(cJSON_AddObjectToObject(definitions, "override"), rf_override_keys);
	describe_keys(cJSON_AddObjectToObject(definitions, "targets"), rf_target_keys);
	add_keys(describe_keys(cJSON_AddObjectToObject(definitions, "client"), rf_client_keys), rf_client_rule_keys);
	describe_keys(cJSON_AddObjectToObject(definitions, "deployment"), rf_deployment_keys);
	describe_keys(cJSON_AddObjectToObject(definitions, "outage"), rf_outage_keys);
	describe_keys(cJSON_AddObjectToObject(definitions, "provider"), rf_provider_keys);
	describe_keys(cJSON_AddObjectToObject(definitions, "provider_tier"), rf_provider_tier_keys);
	describe_keys(cJSON_AddObjectToObject(definitions, "duration"), rf_speed_keys);
	describe_keys(cJSON_AddObjectToObject(definitions, "incident"), rf_incident_keys);
	describe_keys(cJSON_AddObjectToObject(definitions, "cooldown"), rf_cooldown_keys);
	describe_keys(cJSON_AddObjectToObject(definitions, "chain"), rf_chain_keys);
	describe_keys(cJSON_AddObjectToObject(definitions, "team"), rf_team_keys);
	char *printed = cJSON_Print(schema);
	char *text = g_strconcat(printed, "\n", NULL);
	cJSON_free(printed);
	cJSON_Delete(schema);
	return text;
}
