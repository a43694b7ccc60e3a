seed: 4
calls: 100
seconds: 180
callers: [agent]
models: [large]
providers:
  large: {rpm: 20, down: [65, 110]}
