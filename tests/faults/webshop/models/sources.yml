version: 2

sources:
  - name: shop
    schema: raw
    tables:
      - name: orders
        config:
          loaded_at_field: _loaded_at
      - name: customers
      - name: shipments
  - name: bank
    schema: raw
    tables:
      - name: rates
  - name: tracker
    schema: raw
    tables:
      - name: web_visits
      - name: app_visits
  - name: crm
    schema: raw
    tables:
      - name: customer_xref

exposures:
  - name: finance_board
    type: dashboard
    owner: {email: finance@example.com}
    depends_on: [ref('revenue_daily'), ref('customer_value')]
