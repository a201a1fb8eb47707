{{ config(materialized='incremental', incremental_strategy='append') }}

with deliveries as (

    select * from {{ ref('int_deliveries') }}

    {% if is_incremental() %}
        where delivery_date > (select max(payout_date) from {{ this }})
    {% endif %}

),

couriers as (

    select * from {{ ref('stg_couriers') }}

)

select
    deliveries.delivery_date as payout_date,
    couriers.courier_id,
    couriers.vehicle,
    count(*) as delivery_count,
    -- Couriers keep the whole tip.
    sum(deliveries.fee_amount + deliveries.tip_amount) as payout_amount

from deliveries
-- Agency riders are not among the couriers: their agency invoices us monthly.
inner join couriers
    on deliveries.courier_id = couriers.courier_id
group by deliveries.delivery_date, couriers.courier_id, couriers.vehicle
