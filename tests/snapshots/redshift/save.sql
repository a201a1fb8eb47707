-- trueup.execute.backup_tables
SELECT
  CURRENT_USER;

-- trueup.execute.backup_tables
SELECT
  1
FROM pg_namespace
WHERE
  nspname = 'trueup_backup';

-- trueup.execute.backup_tables
CREATE SCHEMA IF NOT EXISTS "trueup_backup";

-- trueup.execute.backup_tables
CREATE TABLE "trueup_backup"."sales" AS
SELECT
  *
FROM "marts"."sales"
WHERE
  "ordered_at" >= CAST('2026-02-26 23:00:00' AS TIMESTAMP)
  AND "ordered_at" < CAST('2026-02-27 23:00:00' AS TIMESTAMP);

-- trueup.execute.backup_tables
GRANT USAGE ON SCHEMA "trueup_backup" TO "duckdb";

-- trueup.execute.backup_tables
GRANT SELECT ON TABLE "trueup_backup"."sales" TO "duckdb";

-- trueup.execute.backup_tables
DROP TABLE IF EXISTS "trueup_backup"."sales_new";

-- trueup.execute.backup_tables
DROP TABLE IF EXISTS "trueup_backup"."sales";
