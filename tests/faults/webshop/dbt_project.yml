name: webshop
version: "1.0"
profile: webshop
flags:
  send_anonymous_usage_stats: false
vars:
  small_order: 20
models:
  webshop:
    marts:
      +materialized: table
