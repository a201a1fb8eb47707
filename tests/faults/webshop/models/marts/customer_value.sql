with spent as (
    select customer_id, sum(euros) as lifetime_value
    from {{ ref('sales') }}
    group by customer_id
)

select c.customer_id, c.region, coalesce(spent.lifetime_value, 0) as lifetime_value
from {{ ref('stg_customers') }} as c
left join spent on spent.customer_id = c.customer_id
