with visits as (
    select * from {{ source('tracker', 'web_visits') }}
    union all
    select * from {{ source('tracker', 'app_visits') }}
)

select visit_id, customer_id, page, visited_at, {{ minutes('duration') }} as minutes
from visits
