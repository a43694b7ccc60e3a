-- The speed baseline: the quickest way that we know to get per-caller peaks from a log without ratefit.

-- nginx combined
WITH seconds AS (SELECT coalesce(nullif(column2, '-'), column0) AS caller, column3 AS stamp, count(*) AS n
                 FROM read_csv('access.log', delim=' ', quote='"', header=false, all_varchar=true) GROUP BY ALL),
     minutes AS (SELECT caller, date_trunc('minute', strptime(stamp, '[%d/%b/%Y:%H:%M:%S')) AS minute,
                        sum(n) AS n, max(n) AS peak, count(*) FILTER (n > 10) AS bursts FROM seconds GROUP BY ALL)
SELECT caller, sum(n) AS requests, max(peak) AS peak_second, max(n) AS peak_minute, sum(bursts) AS burst_seconds
FROM minutes GROUP BY ALL ORDER BY requests DESC LIMIT 20;

-- Envoy-style JSON lines
WITH seconds AS (SELECT coalesce(nullif(api_key, '-'), x_forwarded_for) AS caller,
                        date_trunc('second', start_time) AS second, count(*) AS n
                 FROM read_ndjson('access.json', columns={api_key: 'VARCHAR', x_forwarded_for: 'VARCHAR',
                                                        start_time: 'TIMESTAMP'}) GROUP BY ALL),
     minutes AS (SELECT caller, date_trunc('minute', second) AS minute,
                        sum(n) AS n, max(n) AS peak, count(*) FILTER (n > 10) AS bursts FROM seconds GROUP BY ALL)
SELECT caller, sum(n) AS requests, max(peak) AS peak_second, max(n) AS peak_minute, sum(bursts) AS burst_seconds
FROM minutes GROUP BY ALL ORDER BY requests DESC LIMIT 20;
