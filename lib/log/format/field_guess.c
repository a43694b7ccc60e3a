/* Lists the field names that logs commonly use for each role, and the tests that a field's values must pass. */
#include "log/format/field_guess.h"

#include "log/format/mesh.h"
#include "log/text/address.h"
#include "secret/secret.h"

#define LONGEST_NAME_BYTES 64
#define KEY_HEADERS "xapikey apikey xapitoken xauthkey ocpapimsubscriptionkey"
#define ADDRESSES                                                                                                   \
	"remoteaddr clientip remoteip clientaddr clientaddress remoteaddress address addr ip ipaddress ipaddr cip " \
	"sourceip srcip srcendpointip calleripaddress realip xrealip"

static bool looks_like_status(struct rf_str value)
{
	return rf_read_status(value) || *value.ptr == '0' ||
	       (rf_looks_like_number(value) && rf_contains(value, RF_STR("E+02")));
}

static bool looks_like_verdict(struct rf_str value)
{
	return rf_read_verdict(value) != RF_LOGGED_UNKNOWN;
}

static bool looks_like_request(struct rf_str value)
{
	return rf_contains(value, RF_STR(" "));
}

/* Names are spelled as by rf_normalize_name(), and the likeliest come first. */
static const struct known_names {
	const char *names;
	bool (*fits)(struct rf_str value); /* what most values must look like */
	bool all; /* map every field that matches, each as a fallback for those before it */
	bool exact; /* no prefix may be dropped: response.headers.date is not the time */
} names_by_role[RF_ROLE_CUSTOM] = {
	[RF_ROLE_TIME] = { "msec usec starttime startedat arrival arrivaltime arrivedat timeus timems timestampms "
			   "timestampus "
			   "timestamp timestamputc ts datetime time timeutc timeiso8601 timelocal eventtime "
			   "timegenerated timegeneratedutc "
			   "createdat endtime epoch unixtime t date",
			   rf_looks_like_stamp, .exact = true },
	[RF_ROLE_CALLER] = { "caller callerid apikeyid " KEY_HEADERS " consumer consumerusername consumerid clientid "
			     "xclientid xconsumerusername key keyid remoteuser authuser userid usrid user username "
			     "xuserid "
			     "customerid customer client",
			     .all = true },
	[RF_ROLE_TIER] = { "tier plan xtier xplan apitier apiplan" },
	[RF_ROLE_ORG] = { "org orgid organization organizationid organisation tenant tenantid xorgid xtenantid" },
	[RF_ROLE_ADDRESS] = { ADDRESSES },
	[RF_ROLE_FORWARDED] = { "xforwardedfor forwardedfor xff proxyaddxforwardedfor" },
	[RF_ROLE_HOST] = { "xhostheader httphost hostheader requesthost clientrequesthost authority host vhost "
			   "virtualhost "
			   "reqhostname urlhostname urldomain domainname domain servername" },
	[RF_ROLE_SAMPLE_RATE] = { "samplerate sampleinterval samplinginterval logsamplerate samplingrate itemcount",
				  .exact = true },
	[RF_ROLE_REQUEST] = { "request requestline", looks_like_request },
	[RF_ROLE_METHOD] = { "method httpmethod requestmethod verb" },
	[RF_ROLE_PATH] = { "requesturi path uri url requestpath requesturl uristem uripath urlpath endpoint route" },
	[RF_ROLE_QUERY] = { "querystring args uriquery" },
	[RF_ROLE_STATUS] = { "status statuscode httpstatus responsecode responsestatus code response",
			     looks_like_status },
	[RF_ROLE_DURATION] = { "requesttime rt reqtime durationus durationms durationns durations duration latencyms "
			       "latencyus "
			       "latencys "
			       "latency responsetimems responsetime resptime elapsedms elapsed requesttimems timetaken",
			       rf_could_be_duration, .exact = true },
	[RF_ROLE_END_TIME] = { "endtime endedat finishedat", rf_looks_like_stamp, .exact = true },
	[RF_ROLE_COST] = { "cost totaltokens usagetotaltokens llmtotaltokens tokens", rf_looks_like_count },
	[RF_ROLE_MODEL] = { "model modelname modelid genairequestmodel" },
	[RF_ROLE_REPLICA] = { "replica hostname pod podname instance" },
	[RF_ROLE_AGENT] = { "useragent httpuseragent useragentoriginal ua agent" },
	[RF_ROLE_VERDICT] = { "limitreqstatus limitconnstatus lrs lcs verdict", looks_like_verdict, .all = true },
	[RF_ROLE_RETRY_AFTER] = { "retryafter" },
	[RF_ROLE_USER] = { "enduser userid xuserid remoteuser user username" },
	[RF_ROLE_CLUSTER] = { "upstreamcluster upstreamclusterraw cluster", rf_is_mesh_cluster },
	[RF_ROLE_REQUEST_ID] = { "requestid xrequestid" },
};

void rf_field_rule_add(struct rf_field_rule *rule, struct rf_term term)
{
	for (unsigned i = 0; i < rule->count; i++)
		if (rule->terms[i].field == term.field)
			return;
	if (rule->count < RF_MAX_TERMS)
		rule->terms[rule->count++] = term;
}

/* The fields among which a role's are sought. */
struct candidates {
	const struct rf_field_samples *samples;
	unsigned places;
};

typedef bool field_test(const struct rf_field_sample *field, const struct rf_field_samples *samples);

static int find(struct candidates among, struct rf_str name, const struct known_names *known, field_test *usable)
{
	const struct rf_field_samples *samples = among.samples;
	if (!rf_some_name_may_end_in(samples, name))
		return -1;
	int by_leaf = -1;
	for (int i = 0; i < (int)samples->fields->len; i++) {
		const struct rf_field_sample *field = rf_field_samples_at(samples, i);
		bool normalized = *field->normalized == *name.ptr && rf_str_equal(rf_str_of(field->normalized), name);
		bool leaf = !normalized && !known->exact && *field->leaf == *name.ptr &&
			    rf_str_equal(rf_str_of(field->leaf), name);
		if ((!normalized && !leaf) || !(field->place & among.places) ||
		    (known->fits && field->count && !rf_mostly(field, known->fits)) ||
		    (usable && !usable(field, samples)))
			continue;
		if (normalized)
			return i;
		by_leaf = by_leaf < 0 ? i : by_leaf;
	}
	return by_leaf;
}

/* Adds the fields that have one of the known names and pass `usable`, which may be NULL. */
static void add_named(struct rf_field_rule *rule, struct candidates among, const struct known_names *known,
		      field_test *usable)
{
	for (const char *at = known->names, *end; at && *at && (known->all || !rule->count);
	     at = end + (*end != '\0')) {
		end = strchrnul(at, ' ');
		int field = find(among, rf_str_between(at, end), known, usable);
		if (field >= 0)
			rf_field_rule_add(rule, (struct rf_term){ .field = (uint16_t)field });
	}
}

static void add_pair(struct rf_field_rule *rule, struct candidates among, struct known_names first,
		     struct known_names second)
{
	struct rf_field_rule left = { 0 }, right = { 0 };
	add_named(&left, among, &first, NULL);
	add_named(&right, among, &second, NULL);
	if (!left.count || !right.count)
		return;
	rf_field_rule_add(rule, left.terms[0]);
	rf_field_rule_add(rule, (struct rf_term){ right.terms[0].field, .joins = true });
}

static bool has_known_unit(const struct rf_field_sample *field, const struct rf_field_samples *samples)
{
	(void)samples;
	return rf_duration_unit(field) != RF_UNIT_UNKNOWN;
}

static bool is_identity(const struct rf_field_sample *field, const struct rf_field_samples *samples)
{
	(void)samples;
	return !rf_mostly(field, rf_looks_like_addresses) || g_str_has_prefix(field->normalized, "caller");
}

static bool has_values(const struct rf_field_sample *field, const struct rf_field_samples *samples)
{
	(void)samples;
	return field->count > 0;
}

/* Some layouts have a field that only a few dialects fill. */
static bool was_seen(const struct rf_field_sample *field, const struct rf_field_samples *samples)
{
	return field->seen || !samples->takes_labels;
}

static bool is_audio_rate(struct rf_str value)
{
	return rf_is_among(value, "8000 11025 16000 22050 24000 32000 44100 48000 88200 96000 192000");
}

/* Azure spells its field itemCount; a shop's item_count is something else. */
static bool tells_of_sampling(const struct rf_field_sample *field, const struct rf_field_samples *samples)
{
	(void)samples;
	if (strcmp(field->normalized, "itemcount") == 0)
		return strcmp(field->inner_name + 1, "temCount") == 0;
	return !rf_mostly(field, is_audio_rate);
}

static field_test *const tests_by_role[RF_ROLE_CUSTOM] = {
	[RF_ROLE_DURATION] = has_known_unit,
	[RF_ROLE_CALLER] = is_identity,
	[RF_ROLE_FORWARDED] = was_seen,
	[RF_ROLE_HOST] = rf_is_called_host,
	[RF_ROLE_SAMPLE_RATE] = tells_of_sampling,
};

void rf_guess_fields(struct rf_field_rule *rule, enum rf_role role, const struct rf_field_samples *samples,
		     unsigned places)
{
	struct candidates among = { samples, places };
	add_named(rule, among, &names_by_role[role], tests_by_role[role]);
	if (role == RF_ROLE_VERDICT)
		for (unsigned i = 1; i < rule->count; i++)
			rule->terms[i].joins = true;
	if (rule->count)
		return;
	if (role == RF_ROLE_TIME)
		add_pair(rule, among, (struct known_names){ "date day datelocal dateutc", .exact = true },
			 (struct known_names){ "time timelocal timeutc", rf_looks_like_clock, .exact = true });
	if (role == RF_ROLE_TIME && rule->count == 0)
		add_named(rule, among,
			  &(struct known_names){
				  "requesttime requesttimestamp requestedat requestdate receivedat logtime "
				  "accesstime eventtimestamp datetimeutc sourcetimestamp localtime gmttime xtimestamp",
				  rf_looks_like_absolute_time, .exact = true },
			  NULL);
	if (role == RF_ROLE_TIME && rule->count == 0) /* even if unreadable, so that the error can name it */
		add_named(rule, among, &(struct known_names){ "timestamp datetime time date", .exact = true }, NULL);
	if (role == RF_ROLE_COST)
		add_pair(rule, among,
			 (struct known_names){ "prompttokens inputtokens contexttokens", rf_looks_like_count },
			 (struct known_names){ "completiontokens outputtokens generatedtokens", rf_looks_like_count });
	if (role == RF_ROLE_ADDRESS)
		add_named(rule, among,
			  &(struct known_names){
				  "client remote remotehost clienthost src srcaddr sourceaddress peer peeraddr "
				  "peeraddress peerip callerip requesterip userip cfconnectingip trueclientip",
				  rf_holds_address },
			  has_values);
	if (role == RF_ROLE_ADDRESS)
		add_named(rule, among, &(struct known_names){ "host", .exact = true }, rf_is_client_host);
	if (role == RF_ROLE_REPLICA)
		add_named(rule, among, &(struct known_names){ "host", .exact = true }, rf_is_logging_host);
}

void rf_map_key_headers(struct rf_field_rule *rule, const struct rf_field_samples *samples)
{
	add_named(rule, (struct candidates){ samples, RF_ANY_PLACE }, &(struct known_names){ KEY_HEADERS, .all = true },
		  NULL);
}

static bool is_short_fraction(struct rf_str value)
{
	return rf_starts_like(value, "9.") || rf_starts_like(value, "9,");
}

enum rf_unit rf_duration_unit(const struct rf_field_sample *field)
{
	static const struct {
		const char *endings[4];
		enum rf_unit unit;
	} suffixes[] = {
		{ { "_ms", "Ms", "(ms)", " ms" }, RF_UNIT_MS },
		{ { "_us", "Us", "(us)", "_micros" }, RF_UNIT_US },
		{ { "_ns", "Ns", "(ns)", "_nanos" }, RF_UNIT_NS },
		{ { "_s", "econds", "(s)", "_sec" }, RF_UNIT_S },
		{ { "_MS", "-ms", "_millis", "Millis" }, RF_UNIT_MS },
	};
	for (size_t i = 0; i < G_N_ELEMENTS(suffixes); i++)
		for (size_t j = 0; j < G_N_ELEMENTS(suffixes[i].endings); j++)
			if (g_str_has_suffix(field->name, suffixes[i].endings[j]))
				return suffixes[i].unit;
	/* Anyone may choose a label, and Apache's whole microseconds are found under nginx's names too. */
	bool nginx = field->place == RF_PLACE_LABEL
			     ? rf_mostly(field, rf_looks_like_nginx_seconds)
			     : rf_is_among(rf_str_of(field->inner_name), "request_time upstream_response_time");
	return nginx || rf_mostly(field, rf_has_own_unit) || rf_mostly(field, is_short_fraction) ? RF_UNIT_S
												 : RF_UNIT_UNKNOWN;
}

enum rf_edge rf_stamp_edge(const struct rf_field_sample *field)
{
	if (rf_is_among(rf_str_of(field->normalized), "msec timelocal timeiso8601 endtime endedat finishedat"))
		return RF_EDGE_END;
	return strstr(field->normalized, "start") || strstr(field->normalized, "arriv") ? RF_EDGE_START
											: RF_EDGE_UNKNOWN;
}

static bool is_known_name(const char *normalized)
{
	for (size_t role = 0; *normalized && role < G_N_ELEMENTS(names_by_role); role++)
		if (role != RF_ROLE_MODEL && rf_is_among(rf_str_of(normalized), names_by_role[role].names))
			return true;
	return false;
}

bool rf_has_known_name(const struct rf_field_sample *field)
{
	return is_known_name(field->leaf);
}

bool rf_holds_secrets(const struct rf_field_sample *field)
{
	return strstr(field->normalized, "authorization") || strstr(field->normalized, "bearer") ||
	       strstr(field->normalized, "accesstoken") || strcmp(field->leaf, "cookie") == 0;
}

enum rf_caller_kind rf_caller_kind_of(const struct rf_field_sample *field)
{
	const char *name = field->normalized;
	if (rf_is_among(rf_str_of(field->leaf), ADDRESSES " xforwardedfor clienthost") ||
	    (strcmp(name, "host") == 0 || rf_mostly(field, rf_looks_like_addresses)))
		return RF_CALLER_ADDRESS;
	bool could_be_key = rf_is_unnamed(field) || (field->place == RF_PLACE_LABEL && !rf_has_known_name(field));
	return could_be_key || rf_is_key_field(name) ? RF_CALLER_KEY : RF_CALLER_IDENTITY;
}

/* Every row of data has a stamp: a cell that starts with a digit, or a clock. */
static bool has_stamp_digits(struct rf_str row)
{
	bool starts_cell = true;
	for (const char *at = row.ptr; at < rf_end(row); at++) {
		if (rf_is_digit(*at) && (starts_cell || at[1] == ':'))
			return true;
		starts_cell = *at == ',' || *at == ';' || *at == '\t' || *at == '|' ||
			      (starts_cell && (*at == '"' || *at == ' '));
	}
	return false;
}

bool rf_looks_like_header(struct rf_str row, const rf_layout *current)
{
	if (row.len == 0 || has_stamp_digits(row))
		return false;
	char delimiter = rf_likely_delimiter(row);
	g_autoptr(rf_layout) layout = rf_delimited_layout(rf_skip_byte_order_mark(row), delimiter, delimiter, true);
	size_t names = 0;
	for (guint i = 0; i < layout->names->len; i++) {
		const char *name = layout->names->pdata[i];
		char normalized[LONGEST_NAME_BYTES];
		rf_normalize_name(name, normalized, sizeof(normalized));
		if (rf_is_among(rf_str_of(normalized), names_by_role[RF_ROLE_TIME].names) && layout->names->len > 1 &&
		    normalized[1])
			return true;
		names += *normalized &&
			 (is_known_name(normalized) ||
			  (current && g_ptr_array_find_with_equal_func(current->names, name, g_str_equal, NULL)));
	}
	return names >= (current ? MIN(2, current->names->len) : 2);
}
