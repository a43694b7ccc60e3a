model_list:
  - model_name: large
    litellm_params: {model: openai/large}
  - model_name: small
    litellm_params: {model: openai/small}
router_settings:
  num_retries: 2
  fallbacks: [{large: [small]}]
