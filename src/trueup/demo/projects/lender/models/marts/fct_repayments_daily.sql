with payments as (

    select * from {{ ref('int_payments_matched') }}

),

borrowers as (

    select * from {{ ref('stg_borrowers') }}

)

select
    payments.paid_date,
    payments.product,
    borrowers.region,
    count(*) as payment_count,
    sum(payments.amount) as amount_collected

from payments
inner join borrowers
    on payments.borrower_id = borrowers.borrower_id
group by payments.paid_date, payments.product, borrowers.region
