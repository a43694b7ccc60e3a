model_list:
  - model_name: large
    litellm_params: {model: openai/large, rpm: 12}
  - model_name: medium
    litellm_params: {model: openai/medium, tpm: 20000}
  - model_name: small
    litellm_params: {model: openai/small, rpm: 10}
router_settings:
  optional_pre_call_checks: [enforce_model_rate_limits]
  fallbacks: [{large: [medium]}, {medium: [small]}]
