# In the shape of Stripe's limits: a dated example, not the current figures.
# The bursts and the concurrency cap are not published, so those here are guesses.
version: 1
routes:
  meter-events: {method: POST, path: /v1/billing/meter_events}
  search: {method: GET, path: /v1/*/search}
  file-reads: {method: GET, path: /v1/files*}
  file-writes: {path: /v1/files*}
  reads: {method: [GET, HEAD]}
  writes: {method: [POST, PUT, PATCH, DELETE]}
tiers:
  live:
    limits:
      # Search and files also count toward reads and writes. Meter events do not.
      - {name: reads, rate: 100/s, burst: 100, routes: [reads, search, file-reads]}
      - {name: writes, rate: 100/s, burst: 100, routes: [writes, file-writes]}
      - {name: search, rate: 20/s, burst: 20, routes: [search]}
      - {name: file-reads, rate: 20/s, burst: 20, routes: [file-reads]}
      - {name: file-writes, rate: 20/s, burst: 20, routes: [file-writes]}
      - {name: meter-events, rate: 1000/s, burst: 1000, routes: [meter-events]}
      - {name: in-flight, algorithm: concurrency, max: 100}
  test:
    extends: live
    limits:
      - {name: reads, rate: 25/s, burst: 25, routes: [reads, search, file-reads]}
      - {name: writes, rate: 25/s, burst: 25, routes: [writes, file-writes]}
default_tier: live
callers: {key-17: test}
