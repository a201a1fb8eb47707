select
    cast(visited_at as date) as visit_date,
    count(*) as visits,
    sum(case when page = 'checkout' then 1 else 0 end) as checkouts,
    sum(minutes) as minutes
from {{ ref('stg_visits') }}
group by 1
