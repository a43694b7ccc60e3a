/* Implements `ratefit schema`, which prints the JSON Schema of the policy file. */
#include "cli/command.h"
#include "policy/policy.h"

static enum rf_exit run(rf_call *call, GError **error)
{
	g_autofree char *schema = rf_policy_schema();
	return rf_call_print_text(call, schema, error) ? RF_EXIT_DONE : RF_EXIT_ERROR;
}

const struct rf_command rf_command_schema = {
	.name = "schema",
	.operands = "",
	.summary = "print the policy file's JSON Schema, for editors",
	.description =
		"Prints the JSON Schema of the policy file. With it, an editor completes and checks keys as you type.",
	.examples = (const char *const[]){ "ratefit schema -o policy.schema.json", NULL },
	.is_for_programs = true,
	.run = run,
};
