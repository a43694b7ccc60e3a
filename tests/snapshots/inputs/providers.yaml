providers:
  first: {limits: [rate=30/min burst=5, fixed-window rate=60/day]}
  second: {limits: [rate=60/min burst=10]}
chains: {default: [first, second]}
