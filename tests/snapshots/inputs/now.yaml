routes:
  reports: {method: POST, path: /v1/reports/*}
tiers:
  free: {limits: [token-bucket rate=60/min burst=10, fixed-window rate=2000/day]}
  pro:
    limits:
      - token-bucket rate=60/min burst=10
      - {name: reports, algorithm: sliding-log, rate: 10/min, routes: [reports]}
  enterprise: {limits: [token-bucket rate=600/min burst=200]}
default_tier: free
