select
    courier_id,
    vehicle,
    payout_account

from {{ source('raw_dispatch', 'couriers') }}
