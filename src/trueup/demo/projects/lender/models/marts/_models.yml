version: 2

models:
  - name: fct_delinquency_daily
    description: One row per account and due date, with what was still unpaid when the day closed.
    config:
      meta:
        owner: credit-risk@example.com
    columns:
      - name: instalment_id
        data_tests: [unique]
      - name: is_delinquent
        data_tests: [not_null]

  - name: fct_repayments_daily
    description: Money collected per day, product and region.
    columns:
      - name: amount_collected
        data_tests: [not_null]
