with source as (

    select * from {{ source('raw_payments', 'loan_payments') }}

),

renamed as (

    select
        payment_id,
        account_ref,
        amount,
        status,
        method as payment_method,
        paid_at,
        {{ business_date('paid_at') }} as paid_date,
        loaded_at

    from source

)

select * from renamed
