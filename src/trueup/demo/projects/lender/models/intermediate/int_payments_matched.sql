{{ config(materialized='incremental', unique_key='payment_id', incremental_strategy='delete+insert') }}

with payments as (

    select * from {{ ref('stg_payments') }}
    where status = 'settled'

    {% if is_incremental() %}
        -- By load time, so that a payment reported late is still picked up.
        and loaded_at > (select max(loaded_at) from {{ this }})
    {% endif %}

),

accounts as (

    select * from {{ ref('stg_accounts') }}

),

matched as (

    select
        payments.payment_id,
        accounts.account_ref,
        accounts.borrower_id,
        accounts.product,
        payments.payment_method,
        payments.amount,
        payments.paid_at,
        payments.paid_date,
        payments.loaded_at

    from payments
    -- Loans that we have sold still pay through the same service. They are not ours to count.
    inner join accounts
        on payments.account_ref = accounts.account_ref

)

select * from matched
