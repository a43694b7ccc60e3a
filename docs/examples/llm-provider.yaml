# In the shapes of LLM providers' limits: dated examples, not the current figures.
# Each counts per org and model. A request has one logged cost: here, its input and output tokens together.
version: 1
input:
  fields: {cost: input_tokens+output_tokens, model: model}
tiers:
  # As Groq publishes them: the first limit reached applies.
  groq-style:
    limits:
      - {name: rpm, algorithm: sliding-log, rate: 30/min, per: [org, model]}
      - {name: rpd, algorithm: fixed-window, rate: 1000/day, per: [org, model]}
      - {name: tpm, algorithm: sliding-log, rate: 12k/min, cost: logged, per: [org, model]}
      - {name: tpd, algorithm: fixed-window, rate: 100k/day, cost: logged, per: [org, model]}
  # Token buckets, with tokens charged once they have been produced. A workspace's limit sits under its org's.
  anthropic-style:
    limits:
      - {name: rpm, rate: 1000/min, burst: 1000, per: [org, model]}
      - {name: tpm, rate: 2.4M/min, burst: 2.4M, cost: logged, charge: completion, per: [org, model]}
      - {name: workspace-tpm, rate: 400k/min, burst: 400k, cost: logged, charge: completion, per: [caller, model]}
      # Stands for the monthly spend cap; the figure is made up.
      - {name: monthly, algorithm: fixed-window, rate: 5000M/month, cost: logged, charge: completion, per: org}
  # Failed requests count, and tokens are charged up front. The figures are made up.
  openai-style:
    limits:
      - {name: rpm, rate: 500/min, burst: 500, count_refused: true, per: [org, model]}
      - {name: tpm, rate: 30k/min, burst: 30k, cost: logged, per: [org, model]}
default_tier: groq-style
callers: {key-17: anthropic-style, key-18: openai-style}
