select
    order_date,
    region,
    count(*) as orders,
    sum(euros) as revenue
from {{ ref('sales') }}
group by 1, 2
