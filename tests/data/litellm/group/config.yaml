model_list:
  - model_name: large
    litellm_params: {model: openai/east, weight: 3}
    model_info: {id: east}
  - model_name: large
    litellm_params: {model: openai/west, weight: 1}
    model_info: {id: west}
  - model_name: small
    litellm_params: {model: openai/small}
router_settings:
  fallbacks: [{large: [small]}]
