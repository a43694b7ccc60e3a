# The policy of the row for `why`.
version: 1
limits:
  - {algorithm: token-bucket, rate: 1/min, burst: 2}
