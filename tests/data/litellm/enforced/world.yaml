{seed: 2, calls: 130, seconds: 180, callers: [agent], models: [large, large, medium]}
