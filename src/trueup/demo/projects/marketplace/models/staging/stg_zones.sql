select
    zone_id,
    zone_name

from {{ source('raw_dispatch', 'zones') }}
