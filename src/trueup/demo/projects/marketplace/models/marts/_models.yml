version: 2

models:
  - name: fct_courier_payouts
    description: What each courier earned on each day.
    config:
      meta:
        owner: courier-finance@example.com
    columns:
      - name: payout_amount
        data_tests: [not_null]

  - name: fct_zone_daily
    description: Deliveries, couriers and fees per day and zone.
    columns:
      - name: zone_name
        data_tests: [not_null]
