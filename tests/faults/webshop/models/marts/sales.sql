{{ config(materialized='incremental') }}

select
    o.order_id,
    customer_id,
    c.region,
    o.channel,
    o.postcode_area,
    o.ordered_at,
    o.order_date,
    {{ in_euros('o.amount', 'r.rate') }} as euros,
    case when o.amount < {{ var('small_order') }} then 1 else 0 end as small_orders
from {{ ref('stg_orders') }} as o
join {{ ref('stg_customers') }} as c using (customer_id)
join {{ source('bank', 'rates') }} as r
    on r.currency = o.currency and r.rate_date = o.order_date
where o.status in ('paid', 'refunded')
{% if is_incremental() %}
    and o.ordered_at > (select max(ordered_at) from {{ this }})
{% endif %}
