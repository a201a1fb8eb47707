version: 2

exposures:
  - name: collections_sync
    label: Collections sync
    type: application
    maturity: high
    description: Sends delinquent accounts to the collections system, which contacts the borrowers.
    depends_on:
      - ref('fct_delinquency_daily')
    owner:
      name: Collections Operations
      email: collections-ops@example.com
    config:
      meta:
        deadline: "07:00"

  - name: portfolio_dashboard
    label: Portfolio dashboard
    type: dashboard
    description: Repayments and arrears by product and region.
    depends_on:
      - ref('fct_delinquency_daily')
      - ref('fct_repayments_daily')
    owner:
      name: Credit Risk
      email: credit-risk@example.com
