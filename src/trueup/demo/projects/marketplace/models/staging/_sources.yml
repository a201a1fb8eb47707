version: 2

sources:
  - name: raw_dispatch
    description: Written by the dispatch service.
    config:
      meta:
        owner: dispatch-team@example.com
    tables:
      - name: delivery_events
        description: The event stream. Its sink commits a few minutes after each hour.
        config:
          loaded_at_field: loaded_at
      - name: couriers
      - name: zones
