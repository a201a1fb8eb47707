with instalments as (

    select * from {{ ref('stg_instalments') }}

),

accounts as (

    select * from {{ ref('stg_accounts') }}

),

paid as (

    select
        account_ref,
        paid_date,
        sum(amount) as amount_paid

    from {{ ref('int_payments_matched') }}
    group by account_ref, paid_date

),

balances as (

    select
        instalments.instalment_id,
        instalments.due_date,
        instalments.account_ref,
        accounts.borrower_id,
        accounts.product,
        instalments.amount_due,
        coalesce(paid.amount_paid, 0) as amount_paid

    from instalments
    inner join accounts
        on instalments.account_ref = accounts.account_ref
    -- An instalment with no payment is the very thing this model is for.
    left join paid
        on instalments.account_ref = paid.account_ref
        and instalments.due_date = paid.paid_date

)

select
    *,
    greatest(amount_due - amount_paid, 0) as amount_overdue,
    amount_paid < amount_due as is_delinquent

from balances
