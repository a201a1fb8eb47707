-- Makes a PostgreSQL database behave as Redshift's reference describes.
set search_path = pg_catalog;
set allow_system_table_mods = on;

delete from pg_cast where castsource = 'boolean'::regtype
    and casttarget in ('text'::regtype, 'varchar'::regtype, 'bpchar'::regtype);
-- With no cast at all, PostgreSQL would go through the type's text form.
create function redshift_refuse(boolean) returns varchar language plpgsql immutable as $$
    begin raise cannot_coerce using message = 'cannot cast type boolean to character varying'; end
$$;
create cast (boolean as varchar) with function redshift_refuse(boolean);

create domain super as jsonb;
create function json_parse(text) returns super immutable return $1::jsonb;
create function json_serialize(super) returns varchar immutable return $1::text;
create function strtol(text, int) returns bigint immutable
    return ('x' || lpad($1, 16, '0'))::bit(64)::bigint;
create function fnv_hash(anyelement, bigint default 0) returns bigint language sql stable
    as 'select hashtextextended(nullif(format(''%L'', $1), ''NULL''), $2)';
create function getdate() returns timestamp stable return date_trunc('second', localtimestamp);
create function datediff(text, timestamp, timestamp) returns bigint immutable
    return case when $1 in ('MICROSECOND', 'microsecond')
        then extract(epoch from $3 - $2) * 1000000
        else extract(epoch from date_trunc($1, $3) - date_trunc($1, $2))
            / extract(epoch from ('1 ' || $1)::interval) end;
create function dateadd(text, bigint, timestamp) returns timestamp stable
    return $3 + $2 * ('1 ' || $1)::interval;
create function redshift_regexp_replace(text, text, text default '') returns text immutable
    return regexp_replace($1, $2, $3, 'g');
create function redshift_ln(float8) returns float8 immutable return ln($1);
create function redshift_ln(numeric) returns float8 language plpgsql immutable as $$
    begin raise feature_not_supported using message = 'LN of a decimal needs the leader node'; end
$$;
create function redshift_version() returns text immutable
    return 'PostgreSQL 8.0.2 on i686-pc-linux-gnu, compiled by GCC gcc (GCC) 3.4.2, Redshift 1.0.1';

-- The average of integers is an integer.
create aggregate redshift_avg(float8) (
    sfunc = float8_accum, stype = float8[], finalfunc = float8_avg, initcond = '{0,0,0}');
create function redshift_whole(float8[]) returns bigint immutable return trunc(float8_avg($1));
create function redshift_add(float8[], bigint) returns float8[] immutable strict
    return float8_accum($1, $2);
create aggregate redshift_avg(bigint) (
    sfunc = redshift_add, stype = float8[], finalfunc = redshift_whole, initcond = '{0,0,0}');
create function redshift_add(float8[], int) returns float8[] immutable strict
    return float8_accum($1, $2);
create aggregate redshift_avg(int) (
    sfunc = redshift_add, stype = float8[], finalfunc = redshift_whole, initcond = '{0,0,0}');

create view svv_columns as
    select table_catalog::text, table_schema::text, table_name::text, column_name::text,
        ordinal_position::int, coalesce(domain_name, data_type)::text as data_type,
        character_maximum_length::int, numeric_precision::int, numeric_scale::int
    from information_schema.columns;
create view svv_all_columns as
    select table_catalog as database_name, table_schema as schema_name, * from svv_columns;
create view svv_tables as
    select table_catalog::text, table_schema::text, table_name::text from information_schema.tables;
create view svv_external_columns as
    select '' as schemaname, '' as tablename, '' as columnname, '' as external_type, 0 as columnnum
    where false;
create function pg_get_late_binding_view_cols() returns table (
    view_schema name, view_name name, col_name name, col_type varchar, ordinal_position int
) language sql as $$ select ''::name, ''::name, ''::name, '', 0 where false $$;
create view svv_transactions as
    select datname::text as txn_db, pid, mode as lock_mode, relation::int, granted
    from pg_locks left join pg_database d on d.oid = database;
grant select on svv_columns, svv_all_columns, svv_tables, svv_external_columns, svv_transactions
    to public;
