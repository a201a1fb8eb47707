version: 2

models:
  - name: stg_delivery_events
    description: One row per step of a delivery.
    columns:
      - name: event_id
        data_tests: [unique]
      - name: event_type
        data_tests:
          - accepted_values:
              arguments:
                values: [picked_up, delivered, cancelled]

  - name: stg_couriers
    description: One row per courier whom we pay directly.
    columns:
      - name: courier_id
        data_tests: [unique]

  - name: stg_zones
    description: One row per delivery zone.
