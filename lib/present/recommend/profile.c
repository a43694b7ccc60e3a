/* The words for a caller's label, and for the figures that earned it. */
#include "present/recommend/recommend.h"

const char *rf_label_words(enum rf_label label)
{
	static const char *const words[RF_LABELS] = { NULL,	      "occasional visitor",
						      "browser",      "steady integration",
						      "bursty agent", "suspect" };
	return words[label];
}

char *rf_profile_evidence(const rf_profiles *profiles, uint32_t caller)
{
	const struct rf_profile *profile = &profiles->callers[caller];
	struct rf_words requests = rf_counted(profile->requests, "request");
	switch (rf_profile_label_basis(profiles, caller)) {
	case RF_BASIS_ERRORS:
		return g_strdup_printf("%s of %s got 400, 401, 403, 404 or 405", rf_count_words(profile->errors).text,
				       requests.text);
	case RF_BASIS_WALK:
		return g_strdup_printf("%s of %s walked through ids", rf_count_words(profile->walk_steps).text,
				       requests.text);
	case RF_BASIS_ASSETS:
		return g_strdup_printf("%s of %s were for a page's assets", rf_count_words(profile->assets).text,
				       requests.text);
	case RF_BASIS_BURSTS:
		return g_strdup_printf("%s of %s came at over %d a second", rf_count_words(profile->in_bursts).text,
				       requests.text, RF_BURST_SECOND_REQUESTS);
	case RF_BASIS_PEAK_MINUTE:
		return g_strdup_printf("%s of %s came in one minute", rf_count_words(profile->peak_minute).text,
				       requests.text);
	case RF_BASIS_ACTIVITY:
		break;
	}
	return g_strdup_printf("active in %s, on %s of %s", rf_counted(profile->active_minutes, "minute").text,
			       rf_count_words(profile->active_days).text, rf_counted(profiles->days, "day").text);
}
