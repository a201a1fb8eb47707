{{ config(materialized='incremental', incremental_strategy='append') }}

-- Runs at 00:30, between the last batch of one day and the first of the next,
-- so each run appends one whole day.
with events as (

    select * from {{ ref('stg_delivery_events') }}

    {% if is_incremental() %}
        where event_date > (select max(delivery_date) from {{ this }})
    {% endif %}

),

completed as (

    select
        delivery_id,
        courier_id,
        zone_id,
        fee_amount,
        tip_amount,
        occurred_at as delivered_at,
        event_date as delivery_date,
        loaded_at

    from events
    where event_type = 'delivered'

)

select * from completed
