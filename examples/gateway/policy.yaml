rules:
  - name: customer
    match: {route: GET /hello}
    per: [api_key]
    algorithm: token-bucket
    limit: 10/m

  # Password guessing must not get easier in an outage.
  - name: login
    match: {route: POST /login}
    per: [ip]
    limit: 5/m
    on_failure: closed
