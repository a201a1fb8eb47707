version: 2

models:
  - name: int_payments_matched
    description: Settled payments, each with the loan account that it repays.
    columns:
      - name: payment_id
        data_tests: [unique]
      - name: account_ref
        data_tests:
          - relationships:
              arguments:
                to: ref('stg_accounts')
                field: account_ref
