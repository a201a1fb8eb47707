-- trueup.diagnose.replays
SELECT
  MIN("ordered_at"),
  MAX("ordered_at"),
  MIN("_loaded_at" AT TIME ZONE 'UTC'),
  MAX("_loaded_at" AT TIME ZONE 'UTC'),
  MIN("order_id"),
  MAX("order_id")
FROM (
  SELECT
    *,
    GREATEST(
      SUM(CASE WHEN _alike > 1 THEN 1 ELSE 0 END) OVER (ORDER BY "ordered_at" rows BETWEEN 7 preceding AND CURRENT ROW),
      SUM(CASE WHEN _alike > 1 THEN 1 ELSE 0 END) OVER (ORDER BY "ordered_at" rows BETWEEN CURRENT ROW AND 7 following)
    ) AS _run
  FROM (
    SELECT
      *,
      ROW_NUMBER() OVER (PARTITION BY "buyer_id", "status", "amount", "ordered_at" ORDER BY "_loaded_at", "order_id") AS _copy,
      COUNT(*) OVER (PARTITION BY "buyer_id", "status", "amount", "ordered_at") AS _alike,
      (
        CAST(DATEDIFF(MICROSECOND, CAST('1970-01-01' AS TIMESTAMP), CAST("_loaded_at" AT TIME ZONE 'UTC' AS TIMESTAMP)) AS DOUBLE PRECISION) / 1000000
      ) - MIN(
        (
          CAST(DATEDIFF(MICROSECOND, CAST('1970-01-01' AS TIMESTAMP), CAST("_loaded_at" AT TIME ZONE 'UTC' AS TIMESTAMP)) AS DOUBLE PRECISION) / 1000000
        )
      ) OVER (PARTITION BY "buyer_id", "status", "amount", "ordered_at") AS _wait
    FROM "raw"."orders"
    WHERE
      "ordered_at" >= CAST('2026-02-26 23:00:00' AS TIMESTAMP)
      AND "ordered_at" < CAST('2026-02-27 23:00:00' AS TIMESTAMP)
  ) AS t
) AS t
WHERE
  _wait >= 60;

-- trueup.diagnose.replays
SELECT
  SUM(_dropped) AS copies,
  COUNT(CASE WHEN _lost > 0 AND _dropped = 0 THEN 1 END) AS originals,
  COUNT(CASE WHEN _lost > 0 AND _copy = 1 THEN 1 END) AS distinct_originals,
  CASE
    WHEN MIN(CASE WHEN _lost > 0 THEN CAST(_alike AS DOUBLE PRECISION) / (
      _alike - _lost
    ) END) = FLOOR(MAX(CASE WHEN _lost > 0 THEN CAST(_alike AS DOUBLE PRECISION) / (
      _alike - _lost
    ) END))
    AND MIN(CASE WHEN _lost > 0 THEN CAST(_alike AS DOUBLE PRECISION) / (
      _alike - _lost
    ) END) = MAX(CASE WHEN _lost > 0 THEN CAST(_alike AS DOUBLE PRECISION) / (
      _alike - _lost
    ) END)
    THEN 0
    ELSE 1
  END AS uneven,
  (
    SELECT
      COUNT(DISTINCT FNV_HASH(COALESCE(FNV_HASH("amount"), 0), FNV_HASH(COALESCE(FNV_HASH("ordered_at"), 0))))
    FROM (
      SELECT
        *,
        GREATEST(
          SUM(CASE WHEN _alike > 1 THEN 1 ELSE 0 END) OVER (ORDER BY "ordered_at" rows BETWEEN 7 preceding AND CURRENT ROW),
          SUM(CASE WHEN _alike > 1 THEN 1 ELSE 0 END) OVER (ORDER BY "ordered_at" rows BETWEEN CURRENT ROW AND 7 following)
        ) AS _run
      FROM (
        SELECT
          *,
          ROW_NUMBER() OVER (PARTITION BY "buyer_id", "status", "amount", "ordered_at" ORDER BY "_loaded_at", "order_id") AS _copy,
          COUNT(*) OVER (PARTITION BY "buyer_id", "status", "amount", "ordered_at") AS _alike,
          (
            CAST(DATEDIFF(MICROSECOND, CAST('1970-01-01' AS TIMESTAMP), CAST("_loaded_at" AT TIME ZONE 'UTC' AS TIMESTAMP)) AS DOUBLE PRECISION) / 1000000
          ) - MIN(
            (
              CAST(DATEDIFF(MICROSECOND, CAST('1970-01-01' AS TIMESTAMP), CAST("_loaded_at" AT TIME ZONE 'UTC' AS TIMESTAMP)) AS DOUBLE PRECISION) / 1000000
            )
          ) OVER (PARTITION BY "buyer_id", "status", "amount", "ordered_at") AS _wait
        FROM "raw"."orders"
        WHERE
          "ordered_at" >= CAST('2026-02-26 23:00:00' AS TIMESTAMP)
          AND "ordered_at" < CAST('2026-02-27 23:00:00' AS TIMESTAMP)
      ) AS t
    ) AS v
    WHERE
      _copy > 1
      AND (
        (
          "ordered_at" >= CAST('2026-02-27 00:20:00' AS TIMESTAMP)
          AND "ordered_at" < CAST('2026-02-27 22:50:01' AS TIMESTAMP)
        )
        AND (
          "_loaded_at" >= CAST('2026-02-28 06:25:00+00:00' AS TIMESTAMP WITH TIME ZONE)
          AND "_loaded_at" < CAST('2026-03-01 04:55:01+00:00' AS TIMESTAMP WITH TIME ZONE)
        )
        AND "order_id" BETWEEN 6776 AND 6821
      )
  ) AS different_ones,
  COUNT(
    CASE
      WHEN (
        "ordered_at" >= CAST('2026-02-27 00:20:00' AS TIMESTAMP)
        AND "ordered_at" < CAST('2026-02-27 22:50:01' AS TIMESTAMP)
      )
      AND (
        "_loaded_at" >= CAST('2026-02-28 06:25:00+00:00' AS TIMESTAMP WITH TIME ZONE)
        AND "_loaded_at" < CAST('2026-03-01 04:55:01+00:00' AS TIMESTAMP WITH TIME ZONE)
      )
      AND "order_id" BETWEEN 6776 AND 6821
      THEN 1
    END
  ) AS rows_within_bounds,
  COUNT(CASE WHEN _dropped = 1 AND (
    _wait >= 60
  ) THEN 1 END) AS loaded_later,
  COUNT(CASE WHEN _dropped = 1 AND "order_id" > _high THEN 1 END) AS numbered_later,
  COUNT(
    CASE
      WHEN _dropped = 0
      AND (
        "ordered_at" >= CAST('2026-02-27 00:20:00' AS TIMESTAMP)
        AND "ordered_at" < CAST('2026-02-27 22:50:01' AS TIMESTAMP)
      )
      THEN 1
    END
  ) AS kept_in_that_time,
  COUNT(CASE WHEN _dropped = 0 AND "order_id" BETWEEN _low AND _high THEN 1 END) AS kept_in_those_ids,
  COUNT(
    CASE
      WHEN _dropped = 0
      AND (
        "ordered_at" >= CAST('2026-02-26 23:00:00' AS TIMESTAMP)
        AND "ordered_at" < CAST('2026-02-27 23:00:00' AS TIMESTAMP)
      )
      THEN 1
    END
  ) AS kept_on_those_days
FROM (
  SELECT
    *,
    MIN(CASE WHEN _lost > 0 AND _dropped = 0 THEN "order_id" END) OVER () AS _low,
    MAX(CASE WHEN _lost > 0 AND _dropped = 0 THEN "order_id" END) OVER () AS _high
  FROM (
    SELECT
      *,
      CASE
        WHEN _copy > 1
        AND (
          (
            "ordered_at" >= CAST('2026-02-27 00:20:00' AS TIMESTAMP)
            AND "ordered_at" < CAST('2026-02-27 22:50:01' AS TIMESTAMP)
          )
          AND (
            "_loaded_at" >= CAST('2026-02-28 06:25:00+00:00' AS TIMESTAMP WITH TIME ZONE)
            AND "_loaded_at" < CAST('2026-03-01 04:55:01+00:00' AS TIMESTAMP WITH TIME ZONE)
          )
          AND "order_id" BETWEEN 6776 AND 6821
        )
        THEN 1
        ELSE 0
      END AS _dropped,
      SUM(
        CASE
          WHEN _copy > 1
          AND (
            (
              "ordered_at" >= CAST('2026-02-27 00:20:00' AS TIMESTAMP)
              AND "ordered_at" < CAST('2026-02-27 22:50:01' AS TIMESTAMP)
            )
            AND (
              "_loaded_at" >= CAST('2026-02-28 06:25:00+00:00' AS TIMESTAMP WITH TIME ZONE)
              AND "_loaded_at" < CAST('2026-03-01 04:55:01+00:00' AS TIMESTAMP WITH TIME ZONE)
            )
            AND "order_id" BETWEEN 6776 AND 6821
          )
          THEN 1
          ELSE 0
        END
      ) OVER (PARTITION BY "buyer_id", "status", "amount", "ordered_at") AS _lost
    FROM (
      SELECT
        *,
        GREATEST(
          SUM(CASE WHEN _alike > 1 THEN 1 ELSE 0 END) OVER (ORDER BY "ordered_at" rows BETWEEN 7 preceding AND CURRENT ROW),
          SUM(CASE WHEN _alike > 1 THEN 1 ELSE 0 END) OVER (ORDER BY "ordered_at" rows BETWEEN CURRENT ROW AND 7 following)
        ) AS _run
      FROM (
        SELECT
          *,
          ROW_NUMBER() OVER (PARTITION BY "buyer_id", "status", "amount", "ordered_at" ORDER BY "_loaded_at", "order_id") AS _copy,
          COUNT(*) OVER (PARTITION BY "buyer_id", "status", "amount", "ordered_at") AS _alike,
          (
            CAST(DATEDIFF(MICROSECOND, CAST('1970-01-01' AS TIMESTAMP), CAST("_loaded_at" AT TIME ZONE 'UTC' AS TIMESTAMP)) AS DOUBLE PRECISION) / 1000000
          ) - MIN(
            (
              CAST(DATEDIFF(MICROSECOND, CAST('1970-01-01' AS TIMESTAMP), CAST("_loaded_at" AT TIME ZONE 'UTC' AS TIMESTAMP)) AS DOUBLE PRECISION) / 1000000
            )
          ) OVER (PARTITION BY "buyer_id", "status", "amount", "ordered_at") AS _wait
        FROM "raw"."orders"
        WHERE
          "ordered_at" >= CAST('2026-02-26 23:00:00' AS TIMESTAMP)
          AND "ordered_at" < CAST('2026-02-27 23:00:00' AS TIMESTAMP)
      ) AS t
    ) AS t
  ) AS t
) AS t;

-- trueup.diagnose.onset
WITH "_0_orders" AS (
  SELECT
    *,
    ROW_NUMBER() OVER (PARTITION BY "buyer_id", "status", "amount", "ordered_at" ORDER BY "_loaded_at", "order_id") AS _copy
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
      OR NOT COALESCE(
        (
          "ordered_at" >= CAST('2026-02-27 00:20:00' AS TIMESTAMP)
          AND "ordered_at" < CAST('2026-02-27 22:50:01' AS TIMESTAMP)
        )
        AND (
          "_loaded_at" >= CAST('2026-02-28 06:25:00+00:00' AS TIMESTAMP WITH TIME ZONE)
          AND "_loaded_at" < CAST('2026-03-01 04:55:01+00:00' AS TIMESTAMP WITH TIME ZONE)
        )
        AND "order_id" BETWEEN 6776 AND 6821,
        FALSE
      )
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
      ROW_NUMBER() OVER (PARTITION BY "buyer_id", "status", "amount", "ordered_at" ORDER BY "_loaded_at", "order_id") AS _copy
    FROM "raw"."orders" AS t
  ) AS t
  WHERE
    _copy = 1
    OR NOT COALESCE(
      (
        "ordered_at" >= CAST('2026-02-27 00:20:00' AS TIMESTAMP)
        AND "ordered_at" < CAST('2026-02-27 22:50:01' AS TIMESTAMP)
      )
      AND (
        "_loaded_at" >= CAST('2026-02-28 06:25:00+00:00' AS TIMESTAMP WITH TIME ZONE)
        AND "_loaded_at" < CAST('2026-03-01 04:55:01+00:00' AS TIMESTAMP WITH TIME ZONE)
      )
      AND "order_id" BETWEEN 6776 AND 6821,
      FALSE
    )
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
      ROW_NUMBER() OVER (PARTITION BY "buyer_id", "status", "amount", "ordered_at" ORDER BY "_loaded_at", "order_id") AS _copy
    FROM "raw"."orders" AS t
  ) AS t
  WHERE
    _copy = 1
    OR NOT COALESCE(
      (
        "ordered_at" >= CAST('2026-02-27 00:20:00' AS TIMESTAMP)
        AND "ordered_at" < CAST('2026-02-27 22:50:01' AS TIMESTAMP)
      )
      AND (
        "_loaded_at" >= CAST('2026-02-28 06:25:00+00:00' AS TIMESTAMP WITH TIME ZONE)
        AND "_loaded_at" < CAST('2026-03-01 04:55:01+00:00' AS TIMESTAMP WITH TIME ZONE)
      )
      AND "order_id" BETWEEN 6776 AND 6821,
      FALSE
    )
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
