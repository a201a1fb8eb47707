select
    account_ref,
    borrower_id,
    product,
    principal,
    opened_at

from {{ source('raw_servicing', 'accounts') }}
