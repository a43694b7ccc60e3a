seed: 5
calls: 100
seconds: 180
callers: [agent]
models: [large]
providers:
  east: {rpm: 14}
  west: {rpm: 8}
