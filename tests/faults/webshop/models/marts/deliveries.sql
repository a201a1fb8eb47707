select o.order_id, o.ordered_at, s.shipped_at, s.delivered_at, s.state
from {{ ref('stg_orders') }} as o
left join {{ source('shop', 'shipments') }} as s on s.order_id = o.order_id
where o.status = 'paid'
