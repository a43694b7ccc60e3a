{seed: 6, calls: 90, seconds: 120, callers: [indexer, ranker], models: [large, medium]}
