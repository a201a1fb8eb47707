"""Whether PostgreSQL's tables have changed, by its write counters.

A session reports its writes up to ten seconds after it falls idle, or when it ends. So the counters
may be late while a session that could write to the table is at work, or has just been, or hides its
state from this role. Before version 15 reports can be lost, a standby has no counters, and
`track_counts` may be off for the server, a database or a role. In all those cases only the snapshot
of the whole server shows that nothing was committed.

Counting may also have stopped and started again between two scans. So a mark holds when the
settings were last loaded, and when the counters were reset, as a crash does too. A superuser's
session can stop counting and leave no trace. For that a mark holds the file's size, and the day.
"""

# Partitions and children count for their parent. Rows under row-level security, and those of a
# foreign table, another access method or Citus, can change with no write counted here, so such a
# table has no mark. A view's is its stored tree, less what each dbt run renumbers. `pg_get_viewdef`
# could deadlock with dbt, and `pg_relation_size` would wait for an exclusive lock.
STATES = """
    with recursive wanted as (
        select position, c.oid, c.relkind
        from unnest(%s::text[], %s::text[], %s::text[])
            with ordinality as wanted(database, namespace, name, position)
        join pg_namespace n on n.nspname = wanted.namespace::name
        join pg_class c on c.relnamespace = n.oid and c.relname = wanted.name::name
        where coalesce(wanted.database, current_database()) = current_database()
    ), family as (
        select position, oid as member from wanted
        union select position, inhrelid from family join pg_inherits on inhparent = member
    ), busy as (
        select distinct usesysid from pg_stat_activity
        where datname = current_database() and usesysid is not null and pid <> pg_backend_pid()
            and not coalesce(backend_type = 'client backend' and state = 'idle'
                and state_change < now() - interval '15 s', false)
    ), locked as (
        select relation from pg_locks where mode = 'AccessExclusiveLock' and relation is not null
    ), server as (
        select concat_ws(' ', extract(epoch from pg_postmaster_start_time()), datid) as id,
            concat_ws(' ', extract(epoch from stats_reset), extract(epoch from pg_conf_load_time()),
                (select extract(epoch from stats_reset) from pg_stat_archiver),
                floor(extract(epoch from now()) / 86400)) as period,
            exists (select from pg_extension where extname = 'citus') as spread,
            pg_is_in_recovery() or not current_setting('track_counts')::boolean
                or current_setting('server_version_num')::int < 150000
                or exists (select from pg_db_role_setting, unnest(setconfig) as setting
                    where setdatabase in (0, datid) and starts_with(setting, 'track_counts=')
                ) as uncounted
        from pg_stat_database where datname = current_database()
    )
    select position,
        case when w.relkind = 'v' then (
                select md5(regexp_replace(min(ev_action::text),
                    ':(relid|resorigtbl|location|stmt_location|stmt_len) -?[0-9]+', '', 'g'))
                from pg_rewrite where ev_class = w.oid)
            when bool_and(c.relkind in ('r', 'p', 'm') and not c.relrowsecurity and not spread
                    and c.relam in (0, (select oid from pg_am where amname = 'heap'))) then
                md5(concat_ws(' ', server.id, period, uncounted, string_agg(concat_ws(' ',
                    c.oid, c.relfilenode, pg_stat_get_tuples_inserted(c.oid),
                    pg_stat_get_tuples_updated(c.oid), pg_stat_get_tuples_deleted(c.oid),
                    case when c.oid not in (select relation from locked)
                        then pg_relation_size(c.oid) end
                ), ' ' order by c.oid)))
        end || has_table_privilege(w.oid, 'select'),
        w.relkind = 'v',
        (sum(c.relpages) * current_setting('block_size')::bigint)::bigint,
        case when w.relkind <> 'v' then server.id || ' ' || txid_current_snapshot() end,
        w.relkind <> 'v' and (server.uncounted or bool_or(exists (
            select from busy join pg_roles r on pg_has_role(usesysid, r.oid, 'member')
            where has_table_privilege(r.oid, c.oid, 'insert, update, delete, truncate'))))
    from wanted w join family using (position) join pg_class c on c.oid = member, server
    group by position, w.oid, w.relkind, server.id, server.period, server.uncounted
"""
