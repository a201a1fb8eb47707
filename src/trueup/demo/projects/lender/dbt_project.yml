name: lender
version: "1.0.0"
profile: lender

flags:
  send_anonymous_usage_stats: false

models:
  lender:
    +meta:
      owner: analytics@example.com
    staging:
      +materialized: view
    marts:
      +materialized: table
