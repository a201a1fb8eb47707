-- trueup.repair.recipes
SELECT
  *
FROM (
  SELECT
    "order_id",
    CASE WHEN TRUE THEN UPPER(region) ELSE "region" END AS "region",
    "amount",
    "ordered_at"
  FROM (
    SELECT
      *
    FROM "marts"."sales" AS t
  ) AS sales
) AS t;

-- trueup.repair.recipes
WITH "_0_sales" AS (
  
  select o.order_id, b.region, o.amount, o.ordered_at
  from raw.orders as o join raw.buyers as b on b.buyer_id = o.buyer_id
  
)
SELECT
  *
FROM "_0_sales" AS t;

-- trueup.repair.identity
WITH "_0_sales" AS (
  
  select o.order_id, b.region, o.amount, o.ordered_at
  from raw.orders as o join raw.buyers as b on b.buyer_id = o.buyer_id
  
)
SELECT
  COUNT(*),
  COUNT(DISTINCT COALESCE('=' || CAST("order_id" AS VARCHAR(MAX)), '-'))
FROM (
  SELECT
    "order_id",
    CASE WHEN TRUE THEN UPPER(region) ELSE "region" END AS "region",
    "amount",
    "ordered_at",
    "trueup_raw_region"
  FROM (
    SELECT
      *
    FROM (
      SELECT
        "order_id",
        "region",
        "amount",
        "ordered_at",
        "region" AS "trueup_raw_region"
      FROM "_0_sales" AS t
    ) AS t
  ) AS sales
) AS t
WHERE
  "ordered_at" >= CAST('2026-02-25 23:00:00' AS TIMESTAMP)
  AND "ordered_at" < CAST('2026-02-28 23:00:00' AS TIMESTAMP);

-- trueup.repair.pairs
WITH "_0_sales" AS (
  
  select o.order_id, b.region, o.amount, o.ordered_at
  from raw.orders as o join raw.buyers as b on b.buyer_id = o.buyer_id
  
)
SELECT
  COALESCE(trueup_given_day, trueup_stored_day),
  COUNT(CASE WHEN trueup_stored = 0 THEN 1 END),
  COUNT(CASE WHEN trueup_given = 0 THEN 1 END),
  COUNT(CASE WHEN trueup_given = 0 AND trueup_all_given > 0 THEN 1 END),
  COUNT(CASE WHEN FALSE THEN 1 END),
  COUNT(
    CASE
      WHEN (
        (
          trueup_stored + trueup_given = 2
        ) AND NOT FALSE
      )
      AND (
        CASE WHEN "s0" = "g0" OR (
          "s0" IS NULL AND "g0" IS NULL
        ) THEN 0 ELSE 1 END = 1
      )
      THEN 1
    END
  ),
  COUNT(
    CASE
      WHEN (
        (
          trueup_stored + trueup_given = 2
        ) AND NOT FALSE
      )
      AND (
        COALESCE('=' || CAST("s1" AS VARCHAR(MAX)), '-') <> COALESCE('=' || CAST("g1" AS VARCHAR(MAX)), '-')
      )
      THEN 1
    END
  ),
  COUNT(
    CASE
      WHEN (
        (
          trueup_stored + trueup_given = 2
        ) AND NOT FALSE
      )
      AND (
        CASE WHEN "s2" = "g2" OR (
          "s2" IS NULL AND "g2" IS NULL
        ) THEN 0 ELSE 1 END = 1
      )
      THEN 1
    END
  ),
  COUNT(
    CASE
      WHEN (
        (
          trueup_stored + trueup_given = 2
        ) AND NOT FALSE
      )
      AND (
        COALESCE('=' || CAST("s3" AS VARCHAR(MAX)), '-') <> COALESCE('=' || CAST("g3" AS VARCHAR(MAX)), '-')
      )
      THEN 1
    END
  ),
  COUNT(CASE WHEN (
    trueup_stored + trueup_given = 2
  ) AND NOT FALSE THEN 1 END)
FROM (
  SELECT
    "s"."order_id" AS "s0",
    "s"."region" AS "s1",
    "s"."amount" AS "s2",
    "s"."ordered_at" AS "s3",
    "g"."order_id" AS "g0",
    "g"."region" AS "g1",
    "g"."amount" AS "g2",
    "g"."ordered_at" AS "g3",
    "g"."trueup_raw_region" AS "r1",
    COALESCE(s.trueup_id, g.trueup_id) AS trueup_id,
    s.trueup_day AS trueup_stored_day,
    g.trueup_day AS trueup_given_day,
    CASE WHEN s.trueup_id IS NULL THEN 0 ELSE 1 END AS trueup_stored,
    CASE WHEN g.trueup_id IS NULL THEN 0 ELSE 1 END AS trueup_given,
    COUNT(s.trueup_id) OVER (PARTITION BY COALESCE(s.trueup_id, g.trueup_id)) AS trueup_all_stored,
    COUNT(g.trueup_id) OVER (PARTITION BY COALESCE(s.trueup_id, g.trueup_id)) AS trueup_all_given
  FROM (
    SELECT
      t.*,
      trueup_id || '#' || CAST(ROW_NUMBER() OVER (PARTITION BY trueup_id ORDER BY "region", "amount", "ordered_at") AS VARCHAR(MAX)) AS trueup_pair
    FROM (
      SELECT
        t.*,
        COALESCE('=' || CAST("order_id" AS VARCHAR(MAX)), '-') AS trueup_id,
        COALESCE(
          CAST((
            "ordered_at" AT TIME ZONE 'UTC'
          ) AT TIME ZONE 'Europe/Paris' AS DATE),
          CAST('1000-01-01' AS DATE)
        ) AS trueup_day
      FROM "marts"."sales" AS t
      WHERE
        "ordered_at" >= CAST('2026-02-25 23:00:00' AS TIMESTAMP)
        AND "ordered_at" < CAST('2026-02-28 23:00:00' AS TIMESTAMP)
    ) AS t
  ) AS s
  FULL JOIN (
    SELECT
      t.*,
      trueup_id || '#' || CAST(ROW_NUMBER() OVER (PARTITION BY trueup_id ORDER BY "region", "amount", "ordered_at") AS VARCHAR(MAX)) AS trueup_pair
    FROM (
      SELECT
        t.*,
        COALESCE('=' || CAST("order_id" AS VARCHAR(MAX)), '-') AS trueup_id,
        COALESCE(
          CAST((
            "ordered_at" AT TIME ZONE 'UTC'
          ) AT TIME ZONE 'Europe/Paris' AS DATE),
          CAST('1000-01-01' AS DATE)
        ) AS trueup_day
      FROM (
        SELECT
          "order_id",
          CASE WHEN TRUE THEN UPPER(region) ELSE "region" END AS "region",
          "amount",
          "ordered_at",
          "trueup_raw_region"
        FROM (
          SELECT
            *
          FROM (
            SELECT
              "order_id",
              "region",
              "amount",
              "ordered_at",
              "region" AS "trueup_raw_region"
            FROM "_0_sales" AS t
          ) AS t
        ) AS sales
      ) AS t
      WHERE
        "ordered_at" >= CAST('2026-02-25 23:00:00' AS TIMESTAMP)
        AND "ordered_at" < CAST('2026-02-28 23:00:00' AS TIMESTAMP)
    ) AS t
  ) AS g
    ON s.trueup_pair = g.trueup_pair
) AS t
GROUP BY
  1;

-- trueup.repair.pairs
WITH "_0_sales" AS (
  
  select o.order_id, b.region, o.amount, o.ordered_at
  from raw.orders as o join raw.buyers as b on b.buyer_id = o.buyer_id
  
)
SELECT
  COALESCE(trueup_given_day, trueup_stored_day),
  COUNT(
    CASE
      WHEN (
        trueup_stored = 0
      )
      AND NOT COALESCE(
        trueup_stored_day BETWEEN CAST('2026-02-27' AS DATE) AND CAST('2026-02-28' AS DATE)
        OR trueup_given_day BETWEEN CAST('2026-02-27' AS DATE) AND CAST('2026-02-28' AS DATE),
        FALSE
      )
      THEN 1
    END
  )
FROM (
  SELECT
    "s"."order_id" AS "s0",
    "s"."region" AS "s1",
    "s"."amount" AS "s2",
    "s"."ordered_at" AS "s3",
    "g"."order_id" AS "g0",
    "g"."region" AS "g1",
    "g"."amount" AS "g2",
    "g"."ordered_at" AS "g3",
    "g"."trueup_raw_region" AS "r1",
    COALESCE(s.trueup_id, g.trueup_id) AS trueup_id,
    s.trueup_day AS trueup_stored_day,
    g.trueup_day AS trueup_given_day,
    CASE WHEN s.trueup_id IS NULL THEN 0 ELSE 1 END AS trueup_stored,
    CASE WHEN g.trueup_id IS NULL THEN 0 ELSE 1 END AS trueup_given,
    COUNT(s.trueup_id) OVER (PARTITION BY COALESCE(s.trueup_id, g.trueup_id)) AS trueup_all_stored,
    COUNT(g.trueup_id) OVER (PARTITION BY COALESCE(s.trueup_id, g.trueup_id)) AS trueup_all_given
  FROM (
    SELECT
      t.*,
      trueup_id || '#' || CAST(ROW_NUMBER() OVER (PARTITION BY trueup_id ORDER BY "region", "amount", "ordered_at") AS VARCHAR(MAX)) AS trueup_pair
    FROM (
      SELECT
        t.*,
        COALESCE('=' || CAST("order_id" AS VARCHAR(MAX)), '-') AS trueup_id,
        COALESCE(
          CAST((
            "ordered_at" AT TIME ZONE 'UTC'
          ) AT TIME ZONE 'Europe/Paris' AS DATE),
          CAST('1000-01-01' AS DATE)
        ) AS trueup_day
      FROM "marts"."sales" AS t
      WHERE
        "ordered_at" >= CAST('2026-01-24 23:00:00' AS TIMESTAMP)
        AND "ordered_at" < CAST('2026-02-28 23:00:00' AS TIMESTAMP)
    ) AS t
  ) AS s
  FULL JOIN (
    SELECT
      t.*,
      trueup_id || '#' || CAST(ROW_NUMBER() OVER (PARTITION BY trueup_id ORDER BY "region", "amount", "ordered_at") AS VARCHAR(MAX)) AS trueup_pair
    FROM (
      SELECT
        t.*,
        COALESCE('=' || CAST("order_id" AS VARCHAR(MAX)), '-') AS trueup_id,
        COALESCE(
          CAST((
            "ordered_at" AT TIME ZONE 'UTC'
          ) AT TIME ZONE 'Europe/Paris' AS DATE),
          CAST('1000-01-01' AS DATE)
        ) AS trueup_day
      FROM (
        SELECT
          "order_id",
          CASE WHEN TRUE THEN UPPER(region) ELSE "region" END AS "region",
          "amount",
          "ordered_at",
          "trueup_raw_region"
        FROM (
          SELECT
            *
          FROM (
            SELECT
              "order_id",
              "region",
              "amount",
              "ordered_at",
              "region" AS "trueup_raw_region"
            FROM "_0_sales" AS t
          ) AS t
        ) AS sales
      ) AS t
      WHERE
        "ordered_at" >= CAST('2026-01-24 23:00:00' AS TIMESTAMP)
        AND "ordered_at" < CAST('2026-02-28 23:00:00' AS TIMESTAMP)
    ) AS t
  ) AS g
    ON s.trueup_pair = g.trueup_pair
) AS t
GROUP BY
  1;

-- trueup.repair.row_fixes
WITH "_0_sales" AS (
  
  select o.order_id, b.region, o.amount, o.ordered_at
  from raw.orders as o join raw.buyers as b on b.buyer_id = o.buyer_id
  
)
SELECT DISTINCT
  trueup_stored_day,
  trueup_given_day
FROM (
  SELECT
    "s"."order_id" AS "s0",
    "s"."region" AS "s1",
    "s"."amount" AS "s2",
    "s"."ordered_at" AS "s3",
    "g"."order_id" AS "g0",
    "g"."region" AS "g1",
    "g"."amount" AS "g2",
    "g"."ordered_at" AS "g3",
    "g"."trueup_raw_region" AS "r1",
    COALESCE(s.trueup_id, g.trueup_id) AS trueup_id,
    s.trueup_day AS trueup_stored_day,
    g.trueup_day AS trueup_given_day,
    CASE WHEN s.trueup_id IS NULL THEN 0 ELSE 1 END AS trueup_stored,
    CASE WHEN g.trueup_id IS NULL THEN 0 ELSE 1 END AS trueup_given,
    COUNT(s.trueup_id) OVER (PARTITION BY COALESCE(s.trueup_id, g.trueup_id)) AS trueup_all_stored,
    COUNT(g.trueup_id) OVER (PARTITION BY COALESCE(s.trueup_id, g.trueup_id)) AS trueup_all_given
  FROM (
    SELECT
      t.*,
      trueup_id || '#' || CAST(ROW_NUMBER() OVER (PARTITION BY trueup_id ORDER BY "region", "amount", "ordered_at") AS VARCHAR(MAX)) AS trueup_pair
    FROM (
      SELECT
        t.*,
        COALESCE('=' || CAST("order_id" AS VARCHAR(MAX)), '-') AS trueup_id,
        COALESCE(
          CAST((
            "ordered_at" AT TIME ZONE 'UTC'
          ) AT TIME ZONE 'Europe/Paris' AS DATE),
          CAST('1000-01-01' AS DATE)
        ) AS trueup_day
      FROM "marts"."sales" AS t
      WHERE
        "ordered_at" >= CAST('2026-02-25 23:00:00' AS TIMESTAMP)
        AND "ordered_at" < CAST('2026-02-28 23:00:00' AS TIMESTAMP)
    ) AS t
  ) AS s
  FULL JOIN (
    SELECT
      t.*,
      trueup_id || '#' || CAST(ROW_NUMBER() OVER (PARTITION BY trueup_id ORDER BY "region", "amount", "ordered_at") AS VARCHAR(MAX)) AS trueup_pair
    FROM (
      SELECT
        t.*,
        COALESCE('=' || CAST("order_id" AS VARCHAR(MAX)), '-') AS trueup_id,
        COALESCE(
          CAST((
            "ordered_at" AT TIME ZONE 'UTC'
          ) AT TIME ZONE 'Europe/Paris' AS DATE),
          CAST('1000-01-01' AS DATE)
        ) AS trueup_day
      FROM (
        SELECT
          "order_id",
          CASE WHEN TRUE THEN UPPER(region) ELSE "region" END AS "region",
          "amount",
          "ordered_at",
          "trueup_raw_region"
        FROM (
          SELECT
            *
          FROM (
            SELECT
              "order_id",
              "region",
              "amount",
              "ordered_at",
              "region" AS "trueup_raw_region"
            FROM "_0_sales" AS t
          ) AS t
        ) AS sales
      ) AS t
      WHERE
        "ordered_at" >= CAST('2026-02-25 23:00:00' AS TIMESTAMP)
        AND "ordered_at" < CAST('2026-02-28 23:00:00' AS TIMESTAMP)
    ) AS t
  ) AS g
    ON s.trueup_pair = g.trueup_pair
) AS t
WHERE
  (
    COALESCE(
      trueup_stored_day BETWEEN CAST('2026-02-27' AS DATE) AND CAST('2026-02-28' AS DATE)
      OR trueup_given_day BETWEEN CAST('2026-02-27' AS DATE) AND CAST('2026-02-28' AS DATE),
      FALSE
    )
    AND (
      trueup_stored = 0
    )
  )
  OR (
    COALESCE(
      trueup_stored_day BETWEEN CAST('2026-02-27' AS DATE) AND CAST('2026-02-28' AS DATE)
      OR trueup_given_day BETWEEN CAST('2026-02-27' AS DATE) AND CAST('2026-02-28' AS DATE),
      FALSE
    )
    AND FALSE
  )
  OR (
    COALESCE(
      trueup_stored_day BETWEEN CAST('2026-02-27' AS DATE) AND CAST('2026-02-28' AS DATE)
      OR trueup_given_day BETWEEN CAST('2026-02-27' AS DATE) AND CAST('2026-02-28' AS DATE),
      FALSE
    )
    AND (
      trueup_stored + trueup_given = 2
    )
    AND FALSE
  )
  OR (
    COALESCE(
      trueup_stored_day BETWEEN CAST('2026-02-27' AS DATE) AND CAST('2026-02-28' AS DATE)
      OR trueup_given_day BETWEEN CAST('2026-02-27' AS DATE) AND CAST('2026-02-28' AS DATE),
      FALSE
    )
    AND (
      (
        trueup_stored + trueup_given = 2
      ) AND FALSE
    )
  );

-- trueup.measure.rules
SELECT
  COUNT(*),
  AVG(
    CAST(LN(CAST(NULLIF(ABS(CAST("amount" AS DOUBLE PRECISION)), 0) AS DOUBLE PRECISION)) AS DOUBLE PRECISION)
  )
FROM (
  SELECT
    "amount"
  FROM "raw"."orders"
  LIMIT 5000
) AS sample_rows;

-- trueup.measure.day_queries
SELECT
  0 AS part,
  '' AS segment,
  CAST(NULL AS VARCHAR(MAX)) AS label,
  CAST((
    "ordered_at" AT TIME ZONE 'UTC'
  ) AT TIME ZONE 'Europe/Paris' AS DATE) AS period,
  CAST(COUNT(*) AS DOUBLE PRECISION),
  CAST(AVG(
    CAST(LN(CAST(NULLIF(ABS(CAST("amount" AS DOUBLE PRECISION)), 0) AS DOUBLE PRECISION)) AS DOUBLE PRECISION)
  ) AS DOUBLE PRECISION),
  CAST(AVG(
    CAST(COS(
      (
        CAST(DATEDIFF(
          MICROSECOND,
          CAST('1970-01-01' AS TIMESTAMP),
          CAST((
            "ordered_at" AT TIME ZONE 'UTC'
          ) AT TIME ZONE 'Europe/Paris' AS TIMESTAMP)
        ) AS DOUBLE PRECISION) / 1000000
      ) * 7.27220521664304e-05
    ) AS DOUBLE PRECISION)
  ) AS DOUBLE PRECISION),
  CAST(AVG(
    CAST(SIN(
      (
        CAST(DATEDIFF(
          MICROSECOND,
          CAST('1970-01-01' AS TIMESTAMP),
          CAST((
            "ordered_at" AT TIME ZONE 'UTC'
          ) AT TIME ZONE 'Europe/Paris' AS TIMESTAMP)
        ) AS DOUBLE PRECISION) / 1000000
      ) * 7.27220521664304e-05
    ) AS DOUBLE PRECISION)
  ) AS DOUBLE PRECISION),
  CAST(MAX("trueup_sorted_0"."trueup_0_0") AS DOUBLE PRECISION),
  CAST(COUNT("order_id") AS DOUBLE PRECISION),
  CAST(COUNT(CASE WHEN "order_id" IN (0, -1, -99, -999, -9999, 999999, 99999999) THEN 1 END) AS DOUBLE PRECISION),
  CAST(COUNT("buyer_id") AS DOUBLE PRECISION),
  CAST(COUNT(
    CASE
      WHEN LOWER(TRIM(CAST("buyer_id" AS VARCHAR(MAX)))) IN (
        '',
        '-',
        '--',
        '?',
        '0',
        '-1',
        'n/a',
        'na',
        'nan',
        'null',
        'none',
        'unknown',
        'undefined',
        'missing',
        '(not set)',
        'tbd',
        'redacted',
        '[redacted]',
        '00000000-0000-0000-0000-000000000000'
      )
      THEN 1
    END
  ) AS DOUBLE PRECISION),
  CAST(COUNT("status") AS DOUBLE PRECISION),
  CAST(COUNT(
    CASE
      WHEN LOWER(TRIM(CAST("status" AS VARCHAR(MAX)))) IN (
        '',
        '-',
        '--',
        '?',
        '0',
        '-1',
        'n/a',
        'na',
        'nan',
        'null',
        'none',
        'unknown',
        'undefined',
        'missing',
        '(not set)',
        'tbd',
        'redacted',
        '[redacted]',
        '00000000-0000-0000-0000-000000000000'
      )
      THEN 1
    END
  ) AS DOUBLE PRECISION),
  CAST(COUNT("amount") AS DOUBLE PRECISION),
  CAST(COUNT(CASE WHEN "amount" IN (0, -1, -99, -999, -9999, 999999, 99999999) THEN 1 END) AS DOUBLE PRECISION),
  CAST(COUNT("ordered_at") AS DOUBLE PRECISION),
  CAST(COUNT(
    CASE
      WHEN "ordered_at" < CAST('1970-01-03' AS DATE) OR "ordered_at" >= CAST('9000-01-01' AS DATE)
      THEN 1
    END
  ) AS DOUBLE PRECISION),
  CAST(COUNT("_loaded_at") AS DOUBLE PRECISION),
  CAST(COUNT(
    CASE
      WHEN "_loaded_at" < CAST('1970-01-03' AS DATE) OR "_loaded_at" >= CAST('9000-01-01' AS DATE)
      THEN 1
    END
  ) AS DOUBLE PRECISION),
  CAST(SUM(CAST("amount" AS DOUBLE PRECISION)) AS DOUBLE PRECISION),
  CAST(COUNT(CASE WHEN CAST("amount" AS DOUBLE PRECISION) < 0 THEN 1 END) AS DOUBLE PRECISION),
  CAST(COUNT(CASE WHEN CAST("amount" AS DOUBLE PRECISION) > 0 THEN 1 END) AS DOUBLE PRECISION),
  CAST(COUNT(
    CASE
      WHEN CAST("amount" AS DOUBLE PRECISION) = FLOOR(CAST("amount" AS DOUBLE PRECISION))
      AND CAST("amount" AS DOUBLE PRECISION) <> 0
      THEN 1
    END
  ) AS DOUBLE PRECISION),
  CAST(COUNT(
    CASE
      WHEN ABS(CAST("amount" AS DOUBLE PRECISION)) < 0.1 AND CAST("amount" AS DOUBLE PRECISION) <> 0
      THEN 1
    END
  ) AS DOUBLE PRECISION),
  CAST(COUNT(
    CASE
      WHEN ABS(CAST("amount" AS DOUBLE PRECISION)) < 1.0 AND CAST("amount" AS DOUBLE PRECISION) <> 0
      THEN 1
    END
  ) AS DOUBLE PRECISION),
  CAST(COUNT(CASE WHEN ABS(CAST("amount" AS DOUBLE PRECISION)) >= 100.0 THEN 1 END) AS DOUBLE PRECISION),
  CAST(COUNT(CASE WHEN ABS(CAST("amount" AS DOUBLE PRECISION)) >= 1000.0 THEN 1 END) AS DOUBLE PRECISION),
  CAST(COUNT(CASE WHEN ABS(CAST("amount" AS DOUBLE PRECISION)) >= 10000.0 THEN 1 END) AS DOUBLE PRECISION),
  CAST(MAX(ABS(CAST("amount" AS DOUBLE PRECISION))) AS DOUBLE PRECISION),
  CAST(SUM(
    CAST(ABS(
      (
        STRTOL(
          LEFT(
            MD5(
              SUBSTRING(
                COALESCE('|' || CAST(COALESCE(CAST("order_id" AS VARCHAR(MAX)), '') AS VARCHAR(MAX)), '') || (
                  COALESCE('|' || CAST(COALESCE(CAST("buyer_id" AS VARCHAR(MAX)), '') AS VARCHAR(MAX)), '') || COALESCE('|' || CAST('' AS VARCHAR(MAX)), '')
                ),
                2
              )
            ),
            15
          ),
          16
        ) % 1000003
      ) % 1000003
    ) AS BIGINT) % 251 - 125
  ) AS DOUBLE PRECISION),
  CAST(SUM(
    CAST(ABS(
      (
        STRTOL(
          LEFT(
            MD5(
              SUBSTRING(
                COALESCE('|' || CAST(COALESCE(CAST("order_id" AS VARCHAR(MAX)), '') AS VARCHAR(MAX)), '') || (
                  COALESCE('|' || CAST(COALESCE(CAST("ordered_at" AS VARCHAR(MAX)), '') AS VARCHAR(MAX)), '') || COALESCE('|' || CAST('' AS VARCHAR(MAX)), '')
                ),
                2
              )
            ),
            15
          ),
          16
        ) % 1000003
      ) % 1000003
    ) AS BIGINT) % 251 - 125
  ) AS DOUBLE PRECISION),
  CAST(COUNT(DISTINCT "order_id") AS DOUBLE PRECISION),
  CAST(MAX("order_id") AS DOUBLE PRECISION),
  CAST(COUNT(
    DISTINCT FNV_HASH(
      FNV_HASH(COALESCE(FNV_HASH("ordered_at"), 0), FNV_HASH(COALESCE(FNV_HASH("amount"), 0))),
      FNV_HASH(FNV_HASH(COALESCE(FNV_HASH("status"), 0), FNV_HASH(COALESCE(FNV_HASH("buyer_id"), 0))))
    )
  ) AS DOUBLE PRECISION),
  CAST(MAX("trueup_sorted_1"."trueup_1_0") AS DOUBLE PRECISION),
  CAST(MAX(
    (
      CAST(DATEDIFF(MICROSECOND, CAST('1970-01-01' AS TIMESTAMP), CAST("_loaded_at" AT TIME ZONE 'UTC' AS TIMESTAMP)) AS DOUBLE PRECISION) / 1000000
    )
  ) AS DOUBLE PRECISION)
FROM "raw"."orders"
CROSS JOIN (
  SELECT
    PERCENTILE_CONT(0.03) WITHIN GROUP (ORDER BY
      (
        CAST(DATEDIFF(MICROSECOND, CAST('1970-01-01' AS TIMESTAMP), CAST("_loaded_at" AT TIME ZONE 'UTC' AS TIMESTAMP)) AS DOUBLE PRECISION) / 1000000
      ) - (
        CAST(DATEDIFF(MICROSECOND, CAST('1970-01-01' AS TIMESTAMP), CAST("ordered_at" AS TIMESTAMP)) AS DOUBLE PRECISION) / 1000000
      )) AS "trueup_0_0",
    COALESCE(FNV_HASH(CAST((
      "ordered_at" AT TIME ZONE 'UTC'
    ) AT TIME ZONE 'Europe/Paris' AS DATE)), 0) AS "trueup_group"
  FROM "raw"."orders"
  WHERE
    "ordered_at" >= CAST('2025-09-02 22:00:00' AS TIMESTAMP)
    AND "ordered_at" < CAST('2026-03-02 23:00:00' AS TIMESTAMP)
  GROUP BY
    COALESCE(FNV_HASH(CAST((
      "ordered_at" AT TIME ZONE 'UTC'
    ) AT TIME ZONE 'Europe/Paris' AS DATE)), 0)
) AS "trueup_sorted_0"
CROSS JOIN (
  SELECT
    PERCENTILE_CONT(0.95) WITHIN GROUP (ORDER BY
      (
        CAST(DATEDIFF(MICROSECOND, CAST('1970-01-01' AS TIMESTAMP), CAST("_loaded_at" AT TIME ZONE 'UTC' AS TIMESTAMP)) AS DOUBLE PRECISION) / 1000000
      )) AS "trueup_1_0",
    COALESCE(FNV_HASH(CAST((
      "ordered_at" AT TIME ZONE 'UTC'
    ) AT TIME ZONE 'Europe/Paris' AS DATE)), 0) AS "trueup_group"
  FROM "raw"."orders"
  WHERE
    "ordered_at" >= CAST('2025-09-02 22:00:00' AS TIMESTAMP)
    AND "ordered_at" < CAST('2026-03-02 23:00:00' AS TIMESTAMP)
  GROUP BY
    COALESCE(FNV_HASH(CAST((
      "ordered_at" AT TIME ZONE 'UTC'
    ) AT TIME ZONE 'Europe/Paris' AS DATE)), 0)
) AS "trueup_sorted_1"
WHERE
  (
    (
      "ordered_at" >= CAST('2025-09-02 22:00:00' AS TIMESTAMP)
      AND "ordered_at" < CAST('2026-03-02 23:00:00' AS TIMESTAMP)
    )
    AND COALESCE(FNV_HASH(CAST((
      "ordered_at" AT TIME ZONE 'UTC'
    ) AT TIME ZONE 'Europe/Paris' AS DATE)), 0) = "trueup_sorted_0"."trueup_group"
  )
  AND COALESCE(FNV_HASH(CAST((
    "ordered_at" AT TIME ZONE 'UTC'
  ) AT TIME ZONE 'Europe/Paris' AS DATE)), 0) = "trueup_sorted_1"."trueup_group"
GROUP BY
  4;

-- trueup.measure.day_queries
SELECT
  1 AS part,
  'buyer_id' AS segment,
  CAST("buyer_id" AS VARCHAR(MAX)) AS label,
  CAST((
    "ordered_at" AT TIME ZONE 'UTC'
  ) AT TIME ZONE 'Europe/Paris' AS DATE) AS period,
  CAST(COUNT(*) AS DOUBLE PRECISION),
  CAST(AVG(
    CAST(LN(CAST(NULLIF(ABS(CAST("amount" AS DOUBLE PRECISION)), 0) AS DOUBLE PRECISION)) AS DOUBLE PRECISION)
  ) AS DOUBLE PRECISION),
  CAST(AVG(
    CAST(COS(
      (
        CAST(DATEDIFF(
          MICROSECOND,
          CAST('1970-01-01' AS TIMESTAMP),
          CAST((
            "ordered_at" AT TIME ZONE 'UTC'
          ) AT TIME ZONE 'Europe/Paris' AS TIMESTAMP)
        ) AS DOUBLE PRECISION) / 1000000
      ) * 7.27220521664304e-05
    ) AS DOUBLE PRECISION)
  ) AS DOUBLE PRECISION),
  CAST(AVG(
    CAST(SIN(
      (
        CAST(DATEDIFF(
          MICROSECOND,
          CAST('1970-01-01' AS TIMESTAMP),
          CAST((
            "ordered_at" AT TIME ZONE 'UTC'
          ) AT TIME ZONE 'Europe/Paris' AS TIMESTAMP)
        ) AS DOUBLE PRECISION) / 1000000
      ) * 7.27220521664304e-05
    ) AS DOUBLE PRECISION)
  ) AS DOUBLE PRECISION),
  CAST(PERCENTILE_CONT(0.03) WITHIN GROUP (ORDER BY
    (
      CAST(DATEDIFF(MICROSECOND, CAST('1970-01-01' AS TIMESTAMP), CAST("_loaded_at" AT TIME ZONE 'UTC' AS TIMESTAMP)) AS DOUBLE PRECISION) / 1000000
    ) - (
      CAST(DATEDIFF(MICROSECOND, CAST('1970-01-01' AS TIMESTAMP), CAST("ordered_at" AS TIMESTAMP)) AS DOUBLE PRECISION) / 1000000
    )) AS DOUBLE PRECISION)
FROM "raw"."orders"
WHERE
  "ordered_at" >= CAST('2025-09-02 22:00:00' AS TIMESTAMP)
  AND "ordered_at" < CAST('2026-03-02 23:00:00' AS TIMESTAMP)
GROUP BY
  3,
  4
UNION ALL
SELECT
  1 AS part,
  'status' AS segment,
  CAST("status" AS VARCHAR(MAX)) AS label,
  CAST((
    "ordered_at" AT TIME ZONE 'UTC'
  ) AT TIME ZONE 'Europe/Paris' AS DATE) AS period,
  CAST(COUNT(*) AS DOUBLE PRECISION),
  CAST(AVG(
    CAST(LN(CAST(NULLIF(ABS(CAST("amount" AS DOUBLE PRECISION)), 0) AS DOUBLE PRECISION)) AS DOUBLE PRECISION)
  ) AS DOUBLE PRECISION),
  CAST(AVG(
    CAST(COS(
      (
        CAST(DATEDIFF(
          MICROSECOND,
          CAST('1970-01-01' AS TIMESTAMP),
          CAST((
            "ordered_at" AT TIME ZONE 'UTC'
          ) AT TIME ZONE 'Europe/Paris' AS TIMESTAMP)
        ) AS DOUBLE PRECISION) / 1000000
      ) * 7.27220521664304e-05
    ) AS DOUBLE PRECISION)
  ) AS DOUBLE PRECISION),
  CAST(AVG(
    CAST(SIN(
      (
        CAST(DATEDIFF(
          MICROSECOND,
          CAST('1970-01-01' AS TIMESTAMP),
          CAST((
            "ordered_at" AT TIME ZONE 'UTC'
          ) AT TIME ZONE 'Europe/Paris' AS TIMESTAMP)
        ) AS DOUBLE PRECISION) / 1000000
      ) * 7.27220521664304e-05
    ) AS DOUBLE PRECISION)
  ) AS DOUBLE PRECISION),
  CAST(PERCENTILE_CONT(0.03) WITHIN GROUP (ORDER BY
    (
      CAST(DATEDIFF(MICROSECOND, CAST('1970-01-01' AS TIMESTAMP), CAST("_loaded_at" AT TIME ZONE 'UTC' AS TIMESTAMP)) AS DOUBLE PRECISION) / 1000000
    ) - (
      CAST(DATEDIFF(MICROSECOND, CAST('1970-01-01' AS TIMESTAMP), CAST("ordered_at" AS TIMESTAMP)) AS DOUBLE PRECISION) / 1000000
    )) AS DOUBLE PRECISION)
FROM "raw"."orders"
WHERE
  "ordered_at" >= CAST('2025-09-02 22:00:00' AS TIMESTAMP)
  AND "ordered_at" < CAST('2026-03-02 23:00:00' AS TIMESTAMP)
GROUP BY
  3,
  4
UNION ALL
SELECT
  2 AS part,
  '@hour' AS segment,
  CAST(CAST(EXTRACT(HOUR FROM (
    "ordered_at" AT TIME ZONE 'UTC'
  ) AT TIME ZONE 'Europe/Paris') AS INTEGER) AS VARCHAR(MAX)) AS label,
  CAST((
    "ordered_at" AT TIME ZONE 'UTC'
  ) AT TIME ZONE 'Europe/Paris' AS DATE) AS period,
  CAST(COUNT(*) AS DOUBLE PRECISION),
  CAST(MAX(
    (
      CAST(DATEDIFF(MICROSECOND, CAST('1970-01-01' AS TIMESTAMP), CAST("ordered_at" AS TIMESTAMP)) AS DOUBLE PRECISION) / 1000000
    )
  ) AS DOUBLE PRECISION),
  NULL,
  NULL,
  NULL
FROM "raw"."orders"
WHERE
  "ordered_at" >= CAST('2025-09-02 22:00:00' AS TIMESTAMP)
  AND "ordered_at" < CAST('2026-03-02 23:00:00' AS TIMESTAMP)
GROUP BY
  3,
  4
UNION ALL
SELECT
  3 AS part,
  '@load' AS segment,
  CAST(CAST(FLOOR(
    CAST((
      CAST(DATEDIFF(MICROSECOND, CAST('1970-01-01' AS TIMESTAMP), CAST("_loaded_at" AT TIME ZONE 'UTC' AS TIMESTAMP)) AS DOUBLE PRECISION) / 1000000
    ) AS DOUBLE PRECISION) / 3600
  ) AS BIGINT) AS VARCHAR(MAX)) AS label,
  CAST((
    "ordered_at" AT TIME ZONE 'UTC'
  ) AT TIME ZONE 'Europe/Paris' AS DATE) AS period,
  CAST(COUNT(*) AS DOUBLE PRECISION),
  CAST(MAX(
    (
      CAST(DATEDIFF(MICROSECOND, CAST('1970-01-01' AS TIMESTAMP), CAST("_loaded_at" AT TIME ZONE 'UTC' AS TIMESTAMP)) AS DOUBLE PRECISION) / 1000000
    )
  ) AS DOUBLE PRECISION),
  NULL,
  NULL,
  NULL
FROM "raw"."orders"
WHERE
  "ordered_at" >= CAST('2025-09-02 22:00:00' AS TIMESTAMP)
  AND "ordered_at" < CAST('2026-03-02 23:00:00' AS TIMESTAMP)
GROUP BY
  3,
  4
UNION ALL
SELECT
  4 AS part,
  '' AS segment,
  CAST(NULL AS VARCHAR(MAX)) AS label,
  period,
  CAST(MAX(n) AS DOUBLE PRECISION),
  CAST(COUNT(*) AS DOUBLE PRECISION),
  NULL,
  NULL,
  NULL
FROM (
  SELECT
    CAST((
      "ordered_at" AT TIME ZONE 'UTC'
    ) AT TIME ZONE 'Europe/Paris' AS DATE) AS period,
    COUNT(*) AS n
  FROM "raw"."orders"
  WHERE
    (
      "ordered_at" >= CAST('2025-09-02 22:00:00' AS TIMESTAMP)
      AND "ordered_at" < CAST('2026-03-02 23:00:00' AS TIMESTAMP)
    )
    AND NOT "amount" IS NULL
  GROUP BY
    1,
    "amount"
) AS t
GROUP BY
  4;

lock table "marts"."sales";

CREATE TABLE "trueup_backup"."sales_new" AS
WITH "_0_sales" AS (
select o.order_id, b.region, o.amount, o.ordered_at
from raw.orders as o join raw.buyers as b on b.buyer_id = o.buyer_id
) SELECT * FROM (SELECT t.*, MAX(CASE WHEN trueup_change IN ('remove', 'update', 'mend') THEN 1 ELSE 0 END) OVER (PARTITION BY trueup_id) AS trueup_deletes FROM (SELECT CASE WHEN trueup_change IN ('add', 'update') THEN "g0" ELSE "s0" END AS "order_id", CASE WHEN trueup_change IN ('add', 'update') THEN "r1" ELSE "s1" END AS "region", CASE WHEN trueup_change IN ('add', 'update') THEN "g2" ELSE "s2" END AS "amount", CASE WHEN trueup_change IN ('add', 'update') THEN "g3" ELSE "s3" END AS "ordered_at", trueup_id, trueup_change FROM (SELECT t.*, CASE WHEN COALESCE(trueup_stored_day BETWEEN CAST('2026-02-27' AS DATE) AND CAST('2026-02-28' AS DATE) OR trueup_given_day BETWEEN CAST('2026-02-27' AS DATE) AND CAST('2026-02-28' AS DATE), FALSE) AND (trueup_stored = 0) THEN 'add' WHEN COALESCE(trueup_stored_day BETWEEN CAST('2026-02-27' AS DATE) AND CAST('2026-02-28' AS DATE) OR trueup_given_day BETWEEN CAST('2026-02-27' AS DATE) AND CAST('2026-02-28' AS DATE), FALSE) AND FALSE THEN 'remove' WHEN COALESCE(trueup_stored_day BETWEEN CAST('2026-02-27' AS DATE) AND CAST('2026-02-28' AS DATE) OR trueup_given_day BETWEEN CAST('2026-02-27' AS DATE) AND CAST('2026-02-28' AS DATE), FALSE) AND ((trueup_stored + trueup_given = 2) AND FALSE) THEN 'update' WHEN COALESCE(trueup_stored_day BETWEEN CAST('2026-02-27' AS DATE) AND CAST('2026-02-28' AS DATE) OR trueup_given_day BETWEEN CAST('2026-02-27' AS DATE) AND CAST('2026-02-28' AS DATE), FALSE) AND (trueup_stored + trueup_given = 2) AND FALSE THEN 'mend' WHEN trueup_stored = 1 THEN 'keep' ELSE 'skip' END AS trueup_change, CASE WHEN TRUE THEN 0 ELSE 1 END AS trueup_rank FROM (SELECT "s"."order_id" AS "s0", "s"."region" AS "s1", "s"."amount" AS "s2", "s"."ordered_at" AS "s3", "g"."order_id" AS "g0", "g"."region" AS "g1", "g"."amount" AS "g2", "g"."ordered_at" AS "g3", "g"."trueup_raw_region" AS "r1", COALESCE(s.trueup_id, g.trueup_id) AS trueup_id, s.trueup_day AS trueup_stored_day, g.trueup_day AS trueup_given_day, CASE WHEN s.trueup_id IS NULL THEN 0 ELSE 1 END AS trueup_stored, CASE WHEN g.trueup_id IS NULL THEN 0 ELSE 1 END AS trueup_given, COUNT(s.trueup_id) OVER (PARTITION BY COALESCE(s.trueup_id, g.trueup_id)) AS trueup_all_stored, COUNT(g.trueup_id) OVER (PARTITION BY COALESCE(s.trueup_id, g.trueup_id)) AS trueup_all_given FROM (SELECT t.*, trueup_id || '#' || CAST(ROW_NUMBER() OVER (PARTITION BY trueup_id ORDER BY "region", "amount", "ordered_at") AS VARCHAR(MAX)) AS trueup_pair FROM (SELECT t.*, COALESCE('=' || CAST("order_id" AS VARCHAR(MAX)), '-') AS trueup_id, COALESCE(CAST(("ordered_at" AT TIME ZONE 'UTC') AT TIME ZONE 'Europe/Paris' AS DATE), CAST('1000-01-01' AS DATE)) AS trueup_day FROM "marts"."sales" AS t WHERE "ordered_at" >= CAST('2026-02-25 23:00:00' AS TIMESTAMP) AND "ordered_at" < CAST('2026-02-28 23:00:00' AS TIMESTAMP)) AS t) AS s FULL JOIN (SELECT t.*, trueup_id || '#' || CAST(ROW_NUMBER() OVER (PARTITION BY trueup_id ORDER BY "region", "amount", "ordered_at") AS VARCHAR(MAX)) AS trueup_pair FROM (SELECT t.*, COALESCE('=' || CAST("order_id" AS VARCHAR(MAX)), '-') AS trueup_id, COALESCE(CAST(("ordered_at" AT TIME ZONE 'UTC') AT TIME ZONE 'Europe/Paris' AS DATE), CAST('1000-01-01' AS DATE)) AS trueup_day FROM (SELECT "order_id", CASE WHEN TRUE THEN UPPER(region) ELSE "region" END AS "region", "amount", "ordered_at", "trueup_raw_region" FROM (SELECT * FROM (SELECT "order_id", "region", "amount", "ordered_at", "region" AS "trueup_raw_region" FROM "_0_sales" AS t) AS t) AS sales) AS t WHERE "ordered_at" >= CAST('2026-02-25 23:00:00' AS TIMESTAMP) AND "ordered_at" < CAST('2026-02-28 23:00:00' AS TIMESTAMP)) AS t) AS g ON s.trueup_pair = g.trueup_pair) AS t) AS t) AS t) AS t WHERE trueup_deletes = 1 OR trueup_change = 'add';

SELECT
  COUNT(*) + COALESCE(
    SUM(
      ABS(
        STRTOL(
          LEFT(
            MD5(
              SUBSTRING(
                (
                  COALESCE('|' || CAST(COALESCE('=' || CAST("order_id" AS VARCHAR(MAX)), '-') AS VARCHAR(MAX)), '') || COALESCE('|' || CAST(COALESCE('=' || CAST("region" AS VARCHAR(MAX)), '-') AS VARCHAR(MAX)), '')
                ) || (
                  COALESCE('|' || CAST(COALESCE('=' || CAST("amount" AS VARCHAR(MAX)), '-') AS VARCHAR(MAX)), '') || (
                    COALESCE('|' || CAST(COALESCE('=' || CAST("ordered_at" AS VARCHAR(MAX)), '-') AS VARCHAR(MAX)), '') || COALESCE('|' || CAST('' AS VARCHAR(MAX)), '')
                  )
                ),
                2
              )
            ),
            15
          ),
          16
        ) % 1000003
      )
    ),
    0
  )
FROM (
  SELECT
    "order_id",
    CASE WHEN TRUE THEN UPPER(region) ELSE "region" END AS "region",
    "amount",
    "ordered_at"
  FROM (
    SELECT
      *
    FROM (
      SELECT
        "order_id",
        "region",
        "amount",
        "ordered_at"
      FROM "marts"."sales" AS t
      WHERE
        NOT COALESCE(
          (
            "ordered_at" >= CAST('2026-02-25 23:00:00' AS TIMESTAMP)
            AND "ordered_at" < CAST('2026-02-28 23:00:00' AS TIMESTAMP)
          )
          AND COALESCE('=' || CAST("order_id" AS VARCHAR(MAX)), '-') IN (
            SELECT
              trueup_id
            FROM "trueup_backup"."sales_new" AS s
            WHERE
              trueup_deletes = 1
          ),
          FALSE
        )
      UNION ALL
      SELECT
        *
      FROM (
        SELECT
          "order_id",
          "region",
          "amount",
          "ordered_at"
        FROM "trueup_backup"."sales_new" AS t
        WHERE
          NOT trueup_change IN ('remove', 'skip')
      ) AS t
    ) AS t
  ) AS sales
) AS t
WHERE
  TRUE;

DELETE FROM "marts"."sales"
WHERE
  (
    "ordered_at" >= CAST('2026-02-25 23:00:00' AS TIMESTAMP)
    AND "ordered_at" < CAST('2026-02-28 23:00:00' AS TIMESTAMP)
  )
  AND COALESCE('=' || CAST("order_id" AS VARCHAR(MAX)), '-') IN (
    SELECT
      trueup_id
    FROM "trueup_backup"."sales_new" AS s
    WHERE
      trueup_deletes = 1
  );

SELECT
  "order_id" AS "order_id",
  "region" AS "region",
  "amount" AS "amount",
  "ordered_at" AS "ordered_at"
FROM "trueup_backup"."sales_new" AS t
WHERE
  NOT trueup_change IN ('remove', 'skip');

SELECT
  COUNT(*) + COALESCE(
    SUM(
      ABS(
        STRTOL(
          LEFT(
            MD5(
              SUBSTRING(
                (
                  COALESCE('|' || CAST(COALESCE('=' || CAST("order_id" AS VARCHAR(MAX)), '-') AS VARCHAR(MAX)), '') || COALESCE('|' || CAST(COALESCE('=' || CAST("region" AS VARCHAR(MAX)), '-') AS VARCHAR(MAX)), '')
                ) || (
                  COALESCE('|' || CAST(COALESCE('=' || CAST("amount" AS VARCHAR(MAX)), '-') AS VARCHAR(MAX)), '') || (
                    COALESCE('|' || CAST(COALESCE('=' || CAST("ordered_at" AS VARCHAR(MAX)), '-') AS VARCHAR(MAX)), '') || COALESCE('|' || CAST('' AS VARCHAR(MAX)), '')
                  )
                ),
                2
              )
            ),
            15
          ),
          16
        ) % 1000003
      )
    ),
    0
  )
FROM "marts"."sales" AS t
WHERE
  TRUE;

DROP TABLE IF EXISTS "trueup_backup"."sales_new";
