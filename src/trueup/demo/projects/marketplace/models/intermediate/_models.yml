version: 2

models:
  - name: int_deliveries
    description: Completed deliveries, appended a day at a time.
    config:
      meta:
        owner: data-platform@example.com
    columns:
      - name: delivery_id
        data_tests: [unique]
      - name: zone_id
        data_tests:
          - relationships:
              arguments:
                to: ref('stg_zones')
                field: zone_id
