-- The views of `ratefit query`. They are made for each run, since `requests` exists only inside ratefit.
-- A refusal is one that the log shows. Days follow --timezone.

CREATE TEMP VIEW callers AS
SELECT caller, count(*) AS requests, count(*) FILTER (WHERE verdict = 'refused') AS refused, sum(cost) AS cost,
	min(time_us) AS first_us, max(time_us) AS last_us
FROM requests GROUP BY caller;

CREATE TEMP VIEW days AS
SELECT local_day(time_us) AS day, count(*) AS requests, count(DISTINCT caller) AS callers,
	count(*) FILTER (WHERE verdict = 'refused') AS refused, sum(cost) AS cost
FROM requests GROUP BY 1;

CREATE TEMP VIEW sources AS
SELECT json_extract(facts, '$.name') AS name, json_extract(facts, '$.format') AS format,
	json_extract(facts, '$.lines') AS lines,
	json_extract(facts, '$.requests') AS requests, json_extract(facts, '$.unreadable') AS unreadable,
	json_extract(facts, '$.kept') AS kept,
	CAST(json_extract(facts, '$.first_us') AS INTEGER) AS first_us,
	CAST(json_extract(facts, '$.last_us') AS INTEGER) AS last_us,
	coalesce(json_extract(facts, '$.duplicates'), 0) AS duplicates
FROM source_records WHERE json_extract(facts, '$.requests') > 0;

CREATE TEMP VIEW months AS
SELECT month, summary, policy FROM month_records;
