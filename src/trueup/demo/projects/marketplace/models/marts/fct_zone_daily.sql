with deliveries as (

    select * from {{ ref('int_deliveries') }}

),

zones as (

    select * from {{ ref('stg_zones') }}

)

select
    deliveries.delivery_date,
    zones.zone_name,
    count(*) as delivery_count,
    count(distinct deliveries.courier_id) as active_couriers,
    sum(deliveries.fee_amount) as fee_amount

from deliveries
inner join zones
    on deliveries.zone_id = zones.zone_id
group by deliveries.delivery_date, zones.zone_name
