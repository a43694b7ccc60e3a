model_list:
  - model_name: large
    litellm_params: {model: openai/large}
  - model_name: small
    litellm_params: {model: openai/small}
router_settings:
  num_retries: 0
  allowed_fails: 2
  cooldown_time: 20
  fallbacks: [{large: [small]}]
