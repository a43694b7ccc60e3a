tiers:
  free: {limits: [token-bucket rate=30/min burst=5]}
  pro: {limits: [token-bucket rate=300/min burst=100]}
  enterprise: {limits: [token-bucket rate=600/min burst=200]}
default_tier: free
callers: {key-3: enterprise}
targets: {excused: {key-2: a load test}}
