name: marketplace
version: "1.0.0"
profile: marketplace

flags:
  send_anonymous_usage_stats: false

models:
  marketplace:
    +meta:
      owner: analytics@example.com
    staging:
      +materialized: view
    marts:
      +materialized: table
