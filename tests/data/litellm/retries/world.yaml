seed: 3
calls: 80
seconds: 180
callers: [agent]
models: [large]
providers:
  large: {rpm: 20, down: [70, 110]}
  small: {rpm: 12, retry_after: false}
