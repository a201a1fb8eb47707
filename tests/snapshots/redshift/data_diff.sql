-- trueup.features.review.data.rows
WITH "_0_compared" AS (
  
  select order_id, status, amount as amount, ordered_at from raw.orders
  
)
SELECT
  *
FROM "_0_compared" AS t;

-- trueup.features.review.data.rows
WITH "_0_compared" AS (
  
  select order_id, status, round(amount, -1) as amount, ordered_at from raw.orders
  
)
SELECT
  *
FROM "_0_compared" AS t;

-- trueup.features.review.data.rows
SELECT
  COUNT(*) AS "m0",
  SUM(
    CAST(STRTOL(
      LEFT(
        MD5(
          (
            COALESCE(MD5(CAST("trueup_row"."c0" AS VARCHAR(MAX))), '-') || COALESCE(MD5(CAST("trueup_row"."c1" AS VARCHAR(MAX))), '-')
          ) || (
            COALESCE(MD5(CAST("trueup_row"."c2" AS VARCHAR(MAX))), '-') || COALESCE(MD5(CAST("trueup_row"."c3" AS VARCHAR(MAX))), '-')
          )
        ),
        15
      ),
      16
    ) AS DECIMAL(38, 0))
  ) AS "m1",
  SUM(STRTOL(LEFT(MD5("c0"), 15), 16) % 1000003) AS "m2",
  SUM(STRTOL(LEFT(MD5("c1"), 15), 16) % 1000003) AS "m3",
  SUM(STRTOL(LEFT(MD5("c2"), 15), 16) % 1000003) AS "m4",
  SUM(STRTOL(LEFT(MD5("c3"), 15), 16) % 1000003) AS "m5"
FROM (
  SELECT
    CAST("trueup_row"."order_id" AS VARCHAR(MAX)) || '.' AS "c0",
    CAST("trueup_row"."status" AS VARCHAR(MAX)) || '.' AS "c1",
    CAST("trueup_row"."amount" AS VARCHAR(MAX)) || '.' AS "c2",
    CAST("trueup_row"."ordered_at" AS VARCHAR(MAX)) || '.' AS "c3"
  FROM (
  WITH "_0_compared" AS (
  select order_id, status, amount as amount, ordered_at from raw.orders
  ) SELECT * FROM "_0_compared" AS t
  ) AS trueup_row
) AS trueup_row;

-- trueup.features.review.data.rows
SELECT
  COUNT(*) AS "m0",
  SUM(
    CAST(STRTOL(
      LEFT(
        MD5(
          (
            COALESCE(MD5(CAST("trueup_row"."c0" AS VARCHAR(MAX))), '-') || COALESCE(MD5(CAST("trueup_row"."c1" AS VARCHAR(MAX))), '-')
          ) || (
            COALESCE(MD5(CAST("trueup_row"."c2" AS VARCHAR(MAX))), '-') || COALESCE(MD5(CAST("trueup_row"."c3" AS VARCHAR(MAX))), '-')
          )
        ),
        15
      ),
      16
    ) AS DECIMAL(38, 0))
  ) AS "m1",
  SUM(STRTOL(LEFT(MD5("c0"), 15), 16) % 1000003) AS "m2",
  SUM(STRTOL(LEFT(MD5("c1"), 15), 16) % 1000003) AS "m3",
  SUM(STRTOL(LEFT(MD5("c2"), 15), 16) % 1000003) AS "m4",
  SUM(STRTOL(LEFT(MD5("c3"), 15), 16) % 1000003) AS "m5"
FROM (
  SELECT
    CAST("trueup_row"."order_id" AS VARCHAR(MAX)) || '.' AS "c0",
    CAST("trueup_row"."status" AS VARCHAR(MAX)) || '.' AS "c1",
    CAST("trueup_row"."amount" AS VARCHAR(MAX)) || '.' AS "c2",
    CAST("trueup_row"."ordered_at" AS VARCHAR(MAX)) || '.' AS "c3"
  FROM (
  WITH "_0_compared" AS (
  select order_id, status, round(amount, -1) as amount, ordered_at from raw.orders
  ) SELECT * FROM "_0_compared" AS t
  ) AS trueup_row
) AS trueup_row;

-- trueup.features.review.data.rows
SELECT
  COUNT(*) AS "m0",
  COUNT(
    DISTINCT FNV_HASH(
      COALESCE(FNV_HASH(0), 0),
      FNV_HASH(COALESCE(FNV_HASH(CAST("trueup_row"."order_id" AS VARCHAR(MAX)) || '.'), 0))
    )
  ) AS "m1",
  COUNT(
    DISTINCT FNV_HASH(
      FNV_HASH(
        COALESCE(FNV_HASH(0), 0),
        FNV_HASH(COALESCE(FNV_HASH(CAST("trueup_row"."status" AS VARCHAR(MAX)) || '.'), 0))
      ),
      FNV_HASH(COALESCE(FNV_HASH(CAST("trueup_row"."order_id" AS VARCHAR(MAX)) || '.'), 0))
    )
  ) AS "m2",
  COUNT(
    DISTINCT FNV_HASH(
      FNV_HASH(
        COALESCE(FNV_HASH(0), 0),
        FNV_HASH(COALESCE(FNV_HASH(CAST("trueup_row"."ordered_at" AS VARCHAR(MAX)) || '.'), 0))
      ),
      FNV_HASH(
        FNV_HASH(
          COALESCE(FNV_HASH(CAST("trueup_row"."status" AS VARCHAR(MAX)) || '.'), 0),
          FNV_HASH(COALESCE(FNV_HASH(CAST("trueup_row"."order_id" AS VARCHAR(MAX)) || '.'), 0))
        )
      )
    )
  ) AS "m3"
FROM (
WITH "_0_compared" AS (
select order_id, status, amount as amount, ordered_at from raw.orders
) SELECT * FROM "_0_compared" AS t
) AS trueup_row;

-- trueup.features.review.data.rows
SELECT
  COUNT(CASE WHEN "low" = 1 THEN 1 END) AS "m0",
  COUNT(CASE WHEN "high" = 0 THEN 1 END) AS "m1",
  COUNT(
    CASE
      WHEN "low" < "high"
      AND (
        CASE
          WHEN "a0" = "b0" OR (
            "a0" IS NULL AND "b0" IS NULL
          )
          THEN 0
          WHEN "a0" IS NULL OR "b0" IS NULL
          THEN 1
          ELSE 1
        END = 1
        OR CASE
          WHEN "a1" = "b1" OR (
            "a1" IS NULL AND "b1" IS NULL
          )
          THEN 0
          WHEN "a1" IS NULL OR "b1" IS NULL
          THEN 1
          ELSE 1
        END = 1
        OR CASE
          WHEN "a2" = "b2" OR (
            "a2" IS NULL AND "b2" IS NULL
          )
          THEN 0
          WHEN "a2" IS NULL OR "b2" IS NULL
          THEN 1
          ELSE 1
        END = 1
      )
      THEN 1
    END
  ) AS "m2",
  COUNT(
    CASE
      WHEN "low" < "high"
      AND (
        CASE
          WHEN "a0" = "b0" OR (
            "a0" IS NULL AND "b0" IS NULL
          )
          THEN 0
          WHEN "a0" IS NULL OR "b0" IS NULL
          THEN 1
          ELSE 1
        END = 1
      )
      THEN 1
    END
  ) AS "m3",
  COUNT(
    CASE
      WHEN "low" < "high"
      AND (
        CASE
          WHEN "a1" = "b1" OR (
            "a1" IS NULL AND "b1" IS NULL
          )
          THEN 0
          WHEN "a1" IS NULL OR "b1" IS NULL
          THEN 1
          ELSE 1
        END = 1
      )
      THEN 1
    END
  ) AS "m4",
  COUNT(
    CASE
      WHEN "low" < "high"
      AND (
        CASE
          WHEN "a2" = "b2" OR (
            "a2" IS NULL AND "b2" IS NULL
          )
          THEN 0
          WHEN "a2" IS NULL OR "b2" IS NULL
          THEN 1
          ELSE 1
        END = 1
      )
      THEN 1
    END
  ) AS "m5"
FROM (
  SELECT
    MIN("side") AS "low",
    MAX("side") AS "high",
    MAX(CASE WHEN "side" = 0 THEN "c1" END) AS "a0",
    MAX(CASE WHEN "side" = 0 THEN "c2" END) AS "a1",
    MAX(CASE WHEN "side" = 0 THEN "c3" END) AS "a2",
    MAX(CASE WHEN "side" = 1 THEN "c1" END) AS "b0",
    MAX(CASE WHEN "side" = 1 THEN "c2" END) AS "b1",
    MAX(CASE WHEN "side" = 1 THEN "c3" END) AS "b2"
  FROM (
    SELECT
      r.*,
      ROW_NUMBER() OVER (PARTITION BY "side", "c0" ORDER BY "c1", "c2", "c3") AS "place"
    FROM (
      SELECT
        MIN("side") AS "side",
        "c0",
        "c1",
        "c2",
        "c3"
      FROM (
        SELECT
          u.*,
          ROW_NUMBER() OVER (PARTITION BY "side", "c0", "c1", "c2", "c3" ORDER BY "side") AS "nth"
        FROM (
          SELECT
            0 AS "side",
            "order_id" AS "c0",
            CAST("trueup_row"."status" AS VARCHAR(MAX)) || '.' AS "c1",
            "amount" AS "c2",
            CAST("trueup_row"."ordered_at" AS VARCHAR(MAX)) || '.' AS "c3"
          FROM (
          WITH "_0_compared" AS (
          select order_id, status, amount as amount, ordered_at from raw.orders
          ) SELECT * FROM "_0_compared" AS t
          ) AS trueup_row
          UNION ALL
          SELECT
            1 AS "side",
            "order_id" AS "c0",
            CAST("trueup_row"."status" AS VARCHAR(MAX)) || '.' AS "c1",
            "amount" AS "c2",
            CAST("trueup_row"."ordered_at" AS VARCHAR(MAX)) || '.' AS "c3"
          FROM (
          WITH "_0_compared" AS (
          select order_id, status, round(amount, -1) as amount, ordered_at from raw.orders
          ) SELECT * FROM "_0_compared" AS t
          ) AS trueup_row
        ) AS u
      ) AS c
      GROUP BY
        "c0",
        "c1",
        "c2",
        "c3",
        "nth"
      HAVING
        COUNT(*) = 1
    ) AS r
  ) AS p
  GROUP BY
    "c0",
    "place"
) AS d;

-- trueup.features.review.data.rows
SELECT
  COUNT(*) AS "m0",
  SUM(CAST("amount" AS DOUBLE PRECISION)) AS "m1"
FROM (
WITH "_0_compared" AS (
select order_id, status, amount as amount, ordered_at from raw.orders
) SELECT * FROM "_0_compared" AS t
) AS trueup_row;

-- trueup.features.review.data.rows
SELECT
  COUNT(*) AS "m0",
  SUM(CAST("amount" AS DOUBLE PRECISION)) AS "m1"
FROM (
WITH "_0_compared" AS (
select order_id, status, round(amount, -1) as amount, ordered_at from raw.orders
) SELECT * FROM "_0_compared" AS t
) AS trueup_row;

-- trueup.features.review.data.rows
SELECT
  CAST("status" AS VARCHAR(MAX)) AS "m0",
  COUNT(*) AS "m1",
  SUM(CAST("amount" AS DOUBLE PRECISION)) AS "m2"
FROM (
WITH "_0_compared" AS (
select order_id, status, amount as amount, ordered_at from raw.orders
) SELECT * FROM "_0_compared" AS t
) AS trueup_row
GROUP BY
  1,
  CAST("trueup_row"."status" AS VARCHAR(MAX)) || '.'
LIMIT 51;

-- trueup.features.review.data.rows
SELECT
  CAST("status" AS VARCHAR(MAX)) AS "m0",
  COUNT(*) AS "m1",
  SUM(CAST("amount" AS DOUBLE PRECISION)) AS "m2"
FROM (
WITH "_0_compared" AS (
select order_id, status, round(amount, -1) as amount, ordered_at from raw.orders
) SELECT * FROM "_0_compared" AS t
) AS trueup_row
GROUP BY
  1,
  CAST("trueup_row"."status" AS VARCHAR(MAX)) || '.'
LIMIT 51;

-- trueup.features.review.data.rows
SELECT
  CAST("ordered_at" AS DATE) AS "m0",
  COUNT(*) AS "m1",
  SUM(CAST("amount" AS DOUBLE PRECISION)) AS "m2"
FROM (
WITH "_0_compared" AS (
select order_id, status, amount as amount, ordered_at from raw.orders
) SELECT * FROM "_0_compared" AS t
) AS trueup_row
GROUP BY
  1
LIMIT 40000;

-- trueup.features.review.data.rows
SELECT
  CAST("ordered_at" AS DATE) AS "m0",
  COUNT(*) AS "m1",
  SUM(CAST("amount" AS DOUBLE PRECISION)) AS "m2"
FROM (
WITH "_0_compared" AS (
select order_id, status, round(amount, -1) as amount, ordered_at from raw.orders
) SELECT * FROM "_0_compared" AS t
) AS trueup_row
GROUP BY
  1
LIMIT 40000;
