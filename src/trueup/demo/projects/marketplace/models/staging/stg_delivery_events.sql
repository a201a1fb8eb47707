with source as (

    select * from {{ source('raw_dispatch', 'delivery_events') }}

),

renamed as (

    select
        event_id,
        delivery_id,
        courier_id,
        zone_id,
        event_type,
        {{ from_cents('fee_cents') }} as fee_amount,
        {{ from_cents('tip_cents') }} as tip_amount,
        occurred_at,
        cast(occurred_at as date) as event_date,
        loaded_at

    from source

)

select * from renamed
