-- One row per order, in the currency that it was paid in.
select
    order_id,
    customer_id,
    status,
    channel,
    currency,
    amount,  -- gross
    postcode_area,
    ordered_at,
    cast(ordered_at as date) as order_date,
    _loaded_at
from {{ source('shop', 'orders') }}
