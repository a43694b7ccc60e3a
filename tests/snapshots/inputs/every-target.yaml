limits: [nginx rate=2/s burst=8]
clients: retry-after attempts=3
targets:
  may_fail: 50%
  window: 1h
  utilization_p95: 80%
  utilization_floor: 10%
  delay_p95: 1s
  delay_max: 2s
  lost: 0.1%
  recovery_p95: 5s
  capacity: [20/s, 10]
  unreadable: 0%
