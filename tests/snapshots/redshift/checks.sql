-- trueup.measure.declared_checks
SELECT
  COUNT(*) AS all_rows,
  COUNT(CASE WHEN "amount" IS NULL THEN 1 END) AS found
FROM (
  SELECT
    *
  FROM "raw"."orders" AS t
  WHERE
    "ordered_at" >= CAST('2026-02-27 23:00:00' AS TIMESTAMP)
    AND "ordered_at" < CAST('2026-03-01 23:00:00' AS TIMESTAMP)
) AS t;

-- trueup.measure.declared_checks
SELECT
  COUNT(*) AS all_rows,
  COUNT(CASE WHEN NOT "order_id" IS NULL AND NOT "buyer_id" IS NULL THEN 1 END) - COUNT(
    DISTINCT CASE
      WHEN NOT "order_id" IS NULL AND NOT "buyer_id" IS NULL
      THEN FNV_HASH(COALESCE(FNV_HASH("buyer_id"), 0), FNV_HASH(COALESCE(FNV_HASH("order_id"), 0)))
    END
  ) AS found
FROM (
  SELECT
    *
  FROM "raw"."orders" AS t
  WHERE
    TRUE
) AS t;

-- trueup.measure.declared_checks
SELECT
  COUNT(*) AS all_rows,
  COUNT(CASE WHEN o.k IS NULL THEN "t"."buyer_id" END) AS failing
FROM (
  SELECT
    *
  FROM "raw"."orders" AS t
  WHERE
    TRUE
) AS t
LEFT JOIN (
  SELECT DISTINCT
    "buyer_id" AS k
  FROM "raw"."buyers" AS p
) AS o
  ON o.k = "t"."buyer_id";

-- trueup.measure.declared_checks
SELECT
  COUNT(*) AS all_rows,
  COUNT(CASE WHEN "ordered_at" < '2026-01-01' THEN 1 END) AS found
FROM (
  SELECT
    *
  FROM "raw"."orders" AS t
  WHERE
    TRUE
) AS t;

-- trueup.measure.declared_checks
SELECT
  COUNT(*) AS all_rows,
  MAX(
    CASE
      WHEN "_loaded_at" < CAST('2026-03-03 01:00:00+00:00' AS TIMESTAMP WITH TIME ZONE)
      THEN "_loaded_at" AT TIME ZONE 'UTC'
    END
  ) AS found
FROM (
  SELECT
    *
  FROM "raw"."orders" AS t
  WHERE
    TRUE
) AS t;

-- trueup.measure.declared_checks
SELECT
  COUNT(*) AS all_rows,
  0 AS found
FROM (
  SELECT
    *
  FROM "raw"."orders" AS t
  WHERE
    status = 'paid'
) AS t;

-- trueup.measure.declared_checks
SELECT
  COUNT(*) AS all_rows,
  (
    SELECT
      COUNT(*)
    FROM (
      SELECT
        *
      FROM "raw"."orders" AS "this"
      WHERE
        amount = 0
    ) AS failing_rows
  ) AS found
FROM (
  SELECT
    *
  FROM "raw"."orders" AS t
  WHERE
    TRUE
) AS t;

-- trueup.measure.declared_checks
SELECT
  COUNT(*) AS all_rows,
  COUNT(CASE WHEN "amount" > 15 THEN 1 END) AS found
FROM (
  SELECT
    *
  FROM "raw"."orders" AS t
  WHERE
    TRUE
) AS t;

-- trueup.measure.declared_checks
SELECT
  MIN("amount"),
  MAX("amount")
FROM (
  SELECT
    *
  FROM "raw"."orders" AS t
  WHERE
    TRUE
) AS t
WHERE
  "amount" > 15;

-- trueup.measure.declared_checks
SELECT
  COUNT(*) AS all_rows,
  COUNT(CASE WHEN NOT CAST("status" AS VARCHAR(MAX)) IN ('paid') THEN 1 END) AS found
FROM (
  SELECT
    *
  FROM "raw"."orders" AS t
  WHERE
    TRUE
) AS t;

-- trueup.measure.declared_checks
SELECT DISTINCT
  "status"
FROM (
  SELECT
    *
  FROM "raw"."orders" AS t
  WHERE
    TRUE
) AS t
WHERE
  NOT CAST("status" AS VARCHAR(MAX)) IN ('paid')
ORDER BY
  1
LIMIT 13;
