version: 2

models:
  - name: stg_orders
    columns:
      - name: order_id
        data_tests:
          - unique
