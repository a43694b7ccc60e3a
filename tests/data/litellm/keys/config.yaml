model_list:
  - model_name: large
    litellm_params:
      model: openai/large
      input_cost_per_token: 0.0000025
      cache_read_input_token_cost: 0.00000125
      output_cost_per_token: 0.00001
  - model_name: small
    litellm_params:
      model: openai/small
      input_cost_per_token: 1.5e-07
      cache_read_input_token_cost: 1.5e-07
      output_cost_per_token: 6.0e-07
