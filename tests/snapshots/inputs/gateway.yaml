input: {fields: {caller: http_x_api_key}}
routes:
  reports: {method: POST, path: /v1/reports/*}
tiers:
  free: {limits: [token-bucket rate=60/min burst=10]}
  pro:
    limits:
      - token-bucket rate=120/min burst=30
      - {name: reports, algorithm: fixed-window, rate: 10/min, routes: [reports]}
default_tier: free
callers: {key-1: pro}
exempt: [monitor]
