-- trueup.diagnose.causes.duplicates
SELECT
  COUNT(*) AS all_rows,
  COUNT(DISTINCT "order_id") AS distinct_keys
FROM "raw"."orders"
WHERE
  (
    NOT "order_id" IS NULL
  )
  AND (
    "ordered_at" >= CAST('2026-02-26 23:00:00' AS TIMESTAMP)
    AND "ordered_at" < CAST('2026-02-27 23:00:00' AS TIMESTAMP)
  );

-- trueup.diagnose.causes.duplicates
SELECT
  MAX("n0"),
  MAX("n1"),
  MAX("n2"),
  MAX("n3")
FROM (
  SELECT
    COUNT(DISTINCT "buyer_id") + MAX(CASE WHEN "buyer_id" IS NULL THEN 1 ELSE 0 END) AS "n0",
    COUNT(DISTINCT "status") + MAX(CASE WHEN "status" IS NULL THEN 1 ELSE 0 END) AS "n1",
    COUNT(DISTINCT "amount") + MAX(CASE WHEN "amount" IS NULL THEN 1 ELSE 0 END) AS "n2",
    COUNT(DISTINCT "ordered_at") + MAX(CASE WHEN "ordered_at" IS NULL THEN 1 ELSE 0 END) AS "n3"
  FROM "raw"."orders"
  WHERE
    (
      NOT "order_id" IS NULL
    )
    AND (
      "ordered_at" >= CAST('2026-02-26 23:00:00' AS TIMESTAMP)
      AND "ordered_at" < CAST('2026-02-27 23:00:00' AS TIMESTAMP)
    )
  GROUP BY
    "order_id"
  HAVING
    COUNT(*) > 1
) AS repeated;

-- trueup.diagnose.causes.duplicates
SELECT
  COUNT(*)
FROM "raw"."orders"
WHERE
  NOT (
    NOT "order_id" IS NULL
  );

-- trueup.diagnose.onset
WITH "_0_orders" AS (
  SELECT
    *,
    ROW_NUMBER() OVER (PARTITION BY "order_id", "buyer_id", "amount", "ordered_at" ORDER BY "_loaded_at") AS _copy
  FROM "raw"."orders" AS t
  WHERE
    "ordered_at" >= CAST('2026-02-25 23:00:00' AS TIMESTAMP)
    AND "ordered_at" < CAST('2026-02-28 23:00:00' AS TIMESTAMP)
)
SELECT
  CAST((
    "ordered_at" AT TIME ZONE 'UTC'
  ) AT TIME ZONE 'Europe/Paris' AS DATE) AS period,
  COUNT(*) AS bad_rows,
  MIN("ordered_at") AS first_event_utc,
  MIN("_loaded_at" AT TIME ZONE 'UTC') AS first_load_utc
FROM "_0_orders"
WHERE
  (
    NOT (
      _copy = 1
    )
  )
  AND TRUE
  AND (
    "ordered_at" >= CAST('2025-09-02 22:00:00' AS TIMESTAMP)
    AND "ordered_at" < CAST('2026-03-02 23:00:00' AS TIMESTAMP)
  )
GROUP BY
  1
ORDER BY
  1;

-- trueup.measure.compare
WITH "_0_sales" AS (
  
  select o.order_id, b.region, o.amount, o.ordered_at
  from raw.orders as o join raw.buyers as b on b.buyer_id = o.buyer_id
  
)
SELECT
  *
FROM "_0_sales" AS t;

-- trueup.measure.compare
WITH "_0_orders" AS (
  SELECT
    "t"."order_id" AS "order_id",
    "t"."buyer_id" AS "buyer_id",
    "t"."status" AS "status",
    "t"."amount" AS "amount",
    "t"."ordered_at" AS "ordered_at",
    "t"."_loaded_at" AS "_loaded_at"
  FROM (
    SELECT
      *,
      ROW_NUMBER() OVER (PARTITION BY "order_id", "buyer_id", "amount", "ordered_at" ORDER BY "_loaded_at") AS _copy
    FROM "raw"."orders" AS t
  ) AS t
  WHERE
    _copy = 1
), "_1_sales" AS (
  SELECT
    o.order_id,
    b.region,
    o.amount,
    o.ordered_at
  FROM "_0_orders" AS o
  JOIN "raw"."buyers" AS b
    ON b.buyer_id = o.buyer_id
)
SELECT
  *
FROM "_1_sales" AS t;

-- trueup.measure.compare
WITH "_0_sales" AS (
  
  select o.order_id, b.region, o.amount, o.ordered_at
  from raw.orders as o join raw.buyers as b on b.buyer_id = o.buyer_id
  
)
SELECT
  CAST(NULL AS DATE) AS period,
  COUNT(*) AS "m0",
  SUM(CAST(CAST("order_id" AS BIGINT) AS DOUBLE PRECISION)) AS "m1",
  SUM(STRTOL(LEFT(MD5(CAST("region" AS VARCHAR(MAX))), 15), 16) % 1000003) AS "m2",
  SUM(CAST(CAST("amount" AS DECIMAL(9, 2)) AS DOUBLE PRECISION)) AS "m3",
  SUM(STRTOL(LEFT(MD5(CAST("ordered_at" AS VARCHAR(MAX))), 15), 16) % 1000003) AS "m4",
  SUM(
    ABS(
      STRTOL(
        LEFT(
          MD5(
            SUBSTRING(
              COALESCE('|' || CAST(CAST("region" AS VARCHAR(MAX)) AS VARCHAR(MAX)), '') || COALESCE('|' || CAST(CAST("ordered_at" AS VARCHAR(MAX)) AS VARCHAR(MAX)), ''),
              2
            )
          ),
          15
        ),
        16
      ) % 1000003
    ) * ABS(
      COALESCE(CAST(CAST("order_id" AS BIGINT) AS DOUBLE PRECISION), 0) + COALESCE(CAST(CAST("amount" AS DECIMAL(9, 2)) AS DOUBLE PRECISION), 0)
    )
  ) AS "m5"
FROM "_0_sales" AS t
WHERE
  TRUE
GROUP BY
  1;

-- trueup.measure.compare
WITH "_0_orders" AS (
  SELECT
    "t"."order_id" AS "order_id",
    "t"."buyer_id" AS "buyer_id",
    "t"."status" AS "status",
    "t"."amount" AS "amount",
    "t"."ordered_at" AS "ordered_at",
    "t"."_loaded_at" AS "_loaded_at"
  FROM (
    SELECT
      *,
      ROW_NUMBER() OVER (PARTITION BY "order_id", "buyer_id", "amount", "ordered_at" ORDER BY "_loaded_at") AS _copy
    FROM "raw"."orders" AS t
  ) AS t
  WHERE
    _copy = 1
), "_1_sales" AS (
  SELECT
    o.order_id,
    b.region,
    o.amount,
    o.ordered_at
  FROM "_0_orders" AS o
  JOIN "raw"."buyers" AS b
    ON b.buyer_id = o.buyer_id
)
SELECT
  CAST(NULL AS DATE) AS period,
  COUNT(*) AS "m0",
  SUM(CAST(CAST("order_id" AS BIGINT) AS DOUBLE PRECISION)) AS "m1",
  SUM(STRTOL(LEFT(MD5(CAST("region" AS VARCHAR(MAX))), 15), 16) % 1000003) AS "m2",
  SUM(CAST(CAST("amount" AS DECIMAL(9, 2)) AS DOUBLE PRECISION)) AS "m3",
  SUM(STRTOL(LEFT(MD5(CAST("ordered_at" AS VARCHAR(MAX))), 15), 16) % 1000003) AS "m4",
  SUM(
    ABS(
      STRTOL(
        LEFT(
          MD5(
            SUBSTRING(
              COALESCE('|' || CAST(CAST("region" AS VARCHAR(MAX)) AS VARCHAR(MAX)), '') || COALESCE('|' || CAST(CAST("ordered_at" AS VARCHAR(MAX)) AS VARCHAR(MAX)), ''),
              2
            )
          ),
          15
        ),
        16
      ) % 1000003
    ) * ABS(
      COALESCE(CAST(CAST("order_id" AS BIGINT) AS DOUBLE PRECISION), 0) + COALESCE(CAST(CAST("amount" AS DECIMAL(9, 2)) AS DOUBLE PRECISION), 0)
    )
  ) AS "m5"
FROM "_1_sales" AS t
WHERE
  TRUE
GROUP BY
  1;
