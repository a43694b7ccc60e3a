# In the shapes of LLM providers' limits: dated examples, not the current figures.
# Each counts per org and model. A key with no org counts alone.
# It reads LiteLLM's logs as they are, and any log with an org, a model and tokens.
version: 1
routes:
  large: {model: ["*opus*", "*large*"]}
costs:
  tokens: {prompt_tokens: 1, completion_tokens: 1}
  # Where cache reads are free of the limit and the log has them, add `cached_tokens: -1`.
  input: {prompt_tokens: 1}
  output: {completion_tokens: 1}
  # Made-up prices. For the price that LiteLLM logs, write `usd: {response_cost: 1}`.
  usd:
    prompt_tokens: 0.000003
    completion_tokens: 0.000015
    routes:
      large: {prompt_tokens: 0.000015, completion_tokens: 0.000075}
tiers:
  # As Groq publishes them: the first limit reached applies.
  groq-style:
    limits:
      - {name: rpm, algorithm: sliding-log, rate: 30/min, per: [org, model]}
      - {name: rpd, algorithm: fixed-window, rate: 1000/day, per: [org, model]}
      - {name: tpm, algorithm: sliding-log, rate: 12k/min, cost: tokens, per: [org, model]}
      - {name: tpd, algorithm: fixed-window, rate: 100k/day, cost: tokens, per: [org, model]}
  # Token buckets, with output charged once it has been produced. A workspace's limit sits under its org's.
  anthropic-style:
    limits:
      - {name: rpm, rate: 1000/min, burst: 1000, per: [org, model]}
      - {name: otpm, rate: 400k/min, burst: 400k, cost: output, charge: completion, per: [org, model]}
      - {name: itpm, rate: 2M/min, burst: 2M, cost: input, per: [org, model]}
      - {name: workspace-tpm, rate: 400k/min, burst: 400k, cost: tokens, charge: completion, per: [caller, model]}
      - {name: spend, algorithm: fixed-window, rate: 5000/month, cost: usd, charge: completion, per: org}
  # Failed requests count, and tokens are charged up front. The figures are made up.
  openai-style:
    limits:
      - {name: rpm, rate: 500/min, burst: 500, count_refused: true, per: [org, model]}
      - {name: tpm, rate: 30k/min, burst: 30k, cost: tokens, per: [org, model]}
default_tier: groq-style
callers:
  key-17: {tier: anthropic-style, org: acme}
  key-18: openai-style
