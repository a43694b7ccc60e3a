# Two tiers and no callers, as recommend writes them where the log has the tier. Nothing refills during a test.
tiers:
  free: {limits: [{rate: 1/min, burst: 2}]}
  pro: {limits: [{rate: 1/min, burst: 4}]}
default_tier: free
