select
    instalment_id,
    account_ref,
    instalment_number,
    due_date,
    amount_due

from {{ source('raw_servicing', 'instalments') }}
