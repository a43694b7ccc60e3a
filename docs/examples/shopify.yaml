# In the shape of Shopify's Admin API limits: a dated example, not the current figures. The bursts are guesses.
# Shopify's "leaky bucket" refuses and never delays, so it is a token bucket here.
# The caller is the app, the org is the store, and the logged cost is a query's actual points.
version: 1
routes:
  graphql: {path: /admin/api/*/graphql.json}
  rest: {path: /admin/api/*}
tiers:
  standard:
    limits:
      - {name: graphql, rate: 100/s, burst: 2000, cost: logged, routes: [graphql], per: [caller, org]}
      - {name: rest, rate: 2/s, burst: 40, routes: [rest], per: [caller, org]}
  advanced:
    limits:
      - {name: graphql, rate: 200/s, burst: 4000, cost: logged, routes: [graphql], per: [caller, org]}
      - {name: rest, rate: 4/s, burst: 80, routes: [rest], per: [caller, org]}
  plus:
    limits:
      - {name: graphql, rate: 1000/s, burst: 20000, cost: logged, routes: [graphql], per: [caller, org]}
      - {name: rest, rate: 20/s, burst: 400, routes: [rest], per: [caller, org]}
  enterprise:
    extends: plus
    limits:
      - {name: graphql, rate: 2000/s, burst: 40000, cost: logged, routes: [graphql], per: [caller, org]}
default_tier: standard
callers: {app-17: advanced, app-18: plus, app-19: enterprise}
