seed: 1
calls: 180
seconds: 180
callers: [indexer, ranker, helpdesk, triage, nightly, notebook]
models: [large, small]
redis: redis.sock
