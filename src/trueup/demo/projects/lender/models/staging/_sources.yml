version: 2

sources:
  - name: raw_payments
    description: Written by the payment service, and loaded a few minutes after each hour.
    config:
      meta:
        owner: payments-team@example.com
    tables:
      - name: loan_payments
        description: One row per attempt to pay.
        config:
          loaded_at_field: loaded_at
        columns:
          - name: account_ref
            description: The loan account that the payment is for.

  - name: raw_servicing
    description: A nightly copy of the loan servicing system.
    config:
      meta:
        owner: servicing-team@example.com
    tables:
      - name: accounts
      - name: borrowers
      - name: instalments
        description: The repayment schedule, as far as it has fallen due.

  - name: raw_ledger
    description: Reference tables of the general ledger.
    config:
      meta:
        owner: finance-systems@example.com
    tables:
      - name: account_links
      - name: account_map
