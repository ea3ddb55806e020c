# A policy in two layers. Every rule that matches a request applies to it.
#
#   sluice policy check examples/policy.yaml
#   sluice policy explain examples/policy.yaml layer=edge ip=203.0.113.9 route=/login
#   sluice policy explain examples/policy.yaml layer=app api_key=k42 plan=pro route=/export/csv
#
# Field names are yours to choose. Only ip is special.

rules:
  # The edge knows only the address. Its rules are cheap, and they fail closed:
  # when Sluice cannot answer, the gateway refuses.
  - name: edge
    match: {layer: edge}
    per: [ip]
    ipv6_prefix: 56 # one subscriber often holds a whole /56; the default is 64
    algorithm: fixed-window
    limit: 600/m
    on_failure: closed

  - name: office # many people behind a few addresses
    match:
      layer: edge
      ip: [198.51.100.0/24, "2001:db8:100::/48"]
    per: [ip]
    algorithm: fixed-window
    limit: 20000/m
    on_failure: closed
    replaces: [edge]

  - name: login
    match: {layer: edge, route: /login}
    per: [ip]
    algorithm: fixed-window
    limit: 10/m
    on_failure: closed
    penalty: {after: 20, within: 10s, ban: 5m} # for those who ignore the 429s

  # The application knows the customer. Its rules allow bursts, and fail open.
  - name: free-plan
    match: {layer: app, plan: [free, trial]}
    per: [api_key]
    algorithm: token-bucket
    limit: 10/s
    burst: 50

  - name: free-quota
    match: {layer: app, plan: [free, trial]}
    per: [api_key]
    limit: 50000/month # the UTC calendar month

  - name: pro-plan
    match: {layer: app, plan: pro}
    per: [api_key]
    algorithm: token-bucket
    limit: 100/s
    burst: 500

  - name: big-customer
    match: {layer: app, api_key: k42}
    per: [api_key]
    algorithm: token-bucket
    limit: 5000/s
    replaces: [pro-plan]

  # Heavy routes have a budget of their own, on top of the plan's.
  - name: export
    match: {layer: app, route: "/export/*"}
    per: [api_key]
    algorithm: token-bucket
    limit: 1000/m
    burst: 150
    cost: 50 # three exports at once, then one every 3 seconds

  # A limit on trial. It counts and reports, but never denies.
  - name: search
    match: {layer: app, route: [/search, "/search/*"]}
    per: [api_key]
    algorithm: token-bucket
    limit: 300 per minute
    cost: 5
    mode: shadow
