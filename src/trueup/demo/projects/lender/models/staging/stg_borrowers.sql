-- Contact details stay in the raw layer.
select
    borrower_id,
    region,
    created_at

from {{ source('raw_servicing', 'borrowers') }}
