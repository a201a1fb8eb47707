version: 2

models:
  - name: stg_payments
    description: One row per attempt to pay, settled or not.
    columns:
      - name: payment_id
        data_tests: [unique]
      - name: account_ref
        data_tests: [not_null]
      - name: status
        data_tests:
          - accepted_values:
              arguments:
                values: [settled, failed]

  - name: stg_accounts
    description: One row per loan on our book.
    columns:
      - name: account_ref
        data_tests: [unique]

  - name: stg_borrowers
    description: One row per borrower, without contact details.

  - name: stg_instalments
    description: One row per weekly instalment that has fallen due.
