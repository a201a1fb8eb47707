version: 2

exposures:
  - name: payout_export
    label: Courier payout export
    type: application
    maturity: high
    description: Sends yesterday's earnings to the bank.
    depends_on:
      - ref('fct_courier_payouts')
    owner:
      name: Courier Finance
      email: courier-finance@example.com
    config:
      meta:
        deadline: "06:00"

  - name: operations_dashboard
    label: Operations dashboard
    type: dashboard
    description: Demand and courier supply by zone.
    depends_on:
      - ref('fct_zone_daily')
    owner:
      name: City Operations
      email: city-ops@example.com
