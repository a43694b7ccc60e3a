# The provider `second` is in two chains, so its export has two deployments that must share one counter.
routes:
  large: {model: large}
  medium: {model: medium}
costs:
  usd: {prompt_tokens: 0.000003, cached_tokens: -0.0000027, completion_tokens: 0.000015}
tiers:
  default: {}
  search:
    limits:
      - {algorithm: fixed-window, rate: 30/min, align: first-use, per: org}
callers:
  indexer: {tier: search, org: t-search}
  ranker: {tier: search, org: t-search}
providers:
  first: {price: usd, own_limits: [{algorithm: fixed-window, rate: 8/min}]}
  second: {price: usd, own_limits: [{algorithm: fixed-window, rate: 10/min}]}
  third: {price: usd, own_limits: [{algorithm: fixed-window, rate: 5/min}]}
chains:
  large: {providers: [first, second], retries: 2, max_wait: 1min}
  medium: {providers: [second, third], retries: 2, max_wait: 1min}
