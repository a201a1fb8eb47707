-- trueup.measure.column_roles
SELECT
  COUNT(*),
  COUNT("order_id"),
  COUNT(DISTINCT "order_id"),
  NULL,
  COUNT("buyer_id"),
  COUNT(DISTINCT "buyer_id"),
  SUM(
    CASE
      WHEN CAST("buyer_id" AS VARCHAR(MAX)) ~ '^\\d{4}-\\d\\d-\\d\\d([ T]\\d\\d:\\d\\d.*)?$'
      THEN 1
      WHEN CAST("buyer_id" AS VARCHAR(MAX)) LIKE '{%'
      THEN -1
      ELSE 0
    END
  ),
  COUNT("status"),
  COUNT(DISTINCT "status"),
  SUM(
    CASE
      WHEN CAST("status" AS VARCHAR(MAX)) ~ '^\\d{4}-\\d\\d-\\d\\d([ T]\\d\\d:\\d\\d.*)?$'
      THEN 1
      WHEN CAST("status" AS VARCHAR(MAX)) LIKE '{%'
      THEN -1
      ELSE 0
    END
  ),
  COUNT("amount"),
  COUNT(DISTINCT "amount"),
  NULL,
  COUNT("ordered_at"),
  COUNT(DISTINCT "ordered_at"),
  NULL,
  COUNT("_loaded_at"),
  COUNT(DISTINCT "_loaded_at"),
  NULL
FROM (
  SELECT
    *
  FROM "raw"."orders"
  LIMIT 20000
) AS sample_rows;

-- trueup.measure.census
SELECT
  "period",
  "counted",
  "dated",
  "min_event",
  "max_event",
  "min_load" AT TIME ZONE 'UTC',
  "max_load" AT TIME ZONE 'UTC'
FROM (
  SELECT
    CASE
      WHEN "ordered_at" >= CAST('1970-12-31 23:00:00' AS TIMESTAMP)
      AND "ordered_at" < CAST('2027-03-31 22:00:00' AS TIMESTAMP)
      THEN CAST((
        "ordered_at" AT TIME ZONE 'UTC'
      ) AT TIME ZONE 'Europe/Paris' AS DATE)
      WHEN "ordered_at" IS NULL
      AND (
        "_loaded_at" >= CAST('1970-12-31 23:00:00+00:00' AS TIMESTAMP WITH TIME ZONE)
        AND "_loaded_at" < CAST('2027-03-31 22:00:00+00:00' AS TIMESTAMP WITH TIME ZONE)
      )
      THEN CAST("_loaded_at" AT TIME ZONE 'Europe/Paris' AS DATE)
    END AS "period",
    COUNT(*) AS "counted",
    COUNT("ordered_at") AS "dated",
    MIN(
      CASE
        WHEN "ordered_at" >= CAST('1970-12-31 23:00:00' AS TIMESTAMP)
        AND "ordered_at" < CAST('2027-03-31 22:00:00' AS TIMESTAMP)
        THEN "ordered_at"
      END
    ) AS "min_event",
    MAX(
      CASE
        WHEN "ordered_at" >= CAST('1970-12-31 23:00:00' AS TIMESTAMP)
        AND "ordered_at" < CAST('2027-03-31 22:00:00' AS TIMESTAMP)
        THEN "ordered_at"
      END
    ) AS "max_event",
    MIN(
      CASE
        WHEN "_loaded_at" >= CAST('1970-12-31 23:00:00+00:00' AS TIMESTAMP WITH TIME ZONE)
        AND "_loaded_at" < CAST('2027-03-31 22:00:00+00:00' AS TIMESTAMP WITH TIME ZONE)
        THEN "_loaded_at"
      END
    ) AS "min_load",
    MAX(
      CASE
        WHEN "_loaded_at" >= CAST('1970-12-31 23:00:00+00:00' AS TIMESTAMP WITH TIME ZONE)
        AND "_loaded_at" < CAST('2027-03-31 22:00:00+00:00' AS TIMESTAMP WITH TIME ZONE)
        THEN "_loaded_at"
      END
    ) AS "max_load"
  FROM "raw"."orders" AS trueup_row
  WHERE
    TRUE
  GROUP BY
    1
) AS days;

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

-- trueup.detect.between_scans
SELECT
  REPLACE(
    REPLACE(
      LEFT(
        TRANSLATE(
          REGEXP_REPLACE(
            REGEXP_REPLACE(
              REGEXP_REPLACE(CAST(MIN(CAST("buyer_id" AS VARCHAR(MAX))) AS VARCHAR(MAX)), '[^ -~]', '?'),
              '([0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12})(.*)',
              CHR(  1) || '\\3'
            ),
            '([0-9a-fA-F]{16,})(.*)',
            CHR(  2) || '\\2'
          ),
          'ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789',
          'AAAAAAAAAAAAAAAAAAAAAAAAAAaaaaaaaaaaaaaaaaaaaaaaaaaa9999999999'
        ),
        60
      ),
      CHR(  1),
      CASE
        WHEN CAST(MIN(CAST("buyer_id" AS VARCHAR(MAX))) AS VARCHAR(MAX)) ~ '[A-F]'
        AND NOT CAST(MIN(CAST("buyer_id" AS VARCHAR(MAX))) AS VARCHAR(MAX)) ~ '[a-f]'
        THEN '<UUID>'
        ELSE '<uuid>'
      END
    ),
    CHR(  2),
    CASE
      WHEN CAST(MIN(CAST("buyer_id" AS VARCHAR(MAX))) AS VARCHAR(MAX)) ~ '[A-F]'
      AND NOT CAST(MIN(CAST("buyer_id" AS VARCHAR(MAX))) AS VARCHAR(MAX)) ~ '[a-f]'
      THEN '<HEX>'
      ELSE '<hex>'
    END
  ),
  REPLACE(
    REPLACE(
      LEFT(
        TRANSLATE(
          REGEXP_REPLACE(
            REGEXP_REPLACE(
              REGEXP_REPLACE(CAST(MAX(CAST("buyer_id" AS VARCHAR(MAX))) AS VARCHAR(MAX)), '[^ -~]', '?'),
              '([0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12})(.*)',
              CHR(  1) || '\\3'
            ),
            '([0-9a-fA-F]{16,})(.*)',
            CHR(  2) || '\\2'
          ),
          'ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789',
          'AAAAAAAAAAAAAAAAAAAAAAAAAAaaaaaaaaaaaaaaaaaaaaaaaaaa9999999999'
        ),
        60
      ),
      CHR(  1),
      CASE
        WHEN CAST(MAX(CAST("buyer_id" AS VARCHAR(MAX))) AS VARCHAR(MAX)) ~ '[A-F]'
        AND NOT CAST(MAX(CAST("buyer_id" AS VARCHAR(MAX))) AS VARCHAR(MAX)) ~ '[a-f]'
        THEN '<UUID>'
        ELSE '<uuid>'
      END
    ),
    CHR(  2),
    CASE
      WHEN CAST(MAX(CAST("buyer_id" AS VARCHAR(MAX))) AS VARCHAR(MAX)) ~ '[A-F]'
      AND NOT CAST(MAX(CAST("buyer_id" AS VARCHAR(MAX))) AS VARCHAR(MAX)) ~ '[a-f]'
      THEN '<HEX>'
      ELSE '<hex>'
    END
  )
FROM "raw"."orders";

-- trueup.measure.column_roles
SELECT
  COUNT(*),
  COUNT("buyer_id"),
  COUNT(DISTINCT "buyer_id"),
  SUM(
    CASE
      WHEN CAST("buyer_id" AS VARCHAR(MAX)) ~ '^\\d{4}-\\d\\d-\\d\\d([ T]\\d\\d:\\d\\d.*)?$'
      THEN 1
      WHEN CAST("buyer_id" AS VARCHAR(MAX)) LIKE '{%'
      THEN -1
      ELSE 0
    END
  ),
  COUNT("region"),
  COUNT(DISTINCT "region"),
  SUM(
    CASE
      WHEN CAST("region" AS VARCHAR(MAX)) ~ '^\\d{4}-\\d\\d-\\d\\d([ T]\\d\\d:\\d\\d.*)?$'
      THEN 1
      WHEN CAST("region" AS VARCHAR(MAX)) LIKE '{%'
      THEN -1
      ELSE 0
    END
  )
FROM (
  SELECT
    *
  FROM "raw"."buyers"
  LIMIT 20000
) AS sample_rows;

-- trueup.measure.census
SELECT
  "period",
  "counted",
  "dated",
  NULL,
  NULL,
  NULL,
  NULL
FROM (
  SELECT
    CAST(NULL AS DATE) AS "period",
    COUNT(*) AS "counted",
    COUNT(1) AS "dated"
  FROM "raw"."buyers" AS trueup_row
  WHERE
    TRUE
  GROUP BY
    1
) AS days;

-- trueup.measure.day_queries
SELECT
  0 AS part,
  '' AS segment,
  CAST(NULL AS VARCHAR(MAX)) AS label,
  CAST(NULL AS DATE) AS period,
  CAST(COUNT(*) AS DOUBLE PRECISION),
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
  CAST(COUNT("region") AS DOUBLE PRECISION),
  CAST(COUNT(
    CASE
      WHEN LOWER(TRIM(CAST("region" AS VARCHAR(MAX)))) IN (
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
  CAST(COUNT(DISTINCT "buyer_id") AS DOUBLE PRECISION)
FROM "raw"."buyers"
WHERE
  TRUE
GROUP BY
  4
UNION ALL
SELECT
  1 AS part,
  'region' AS segment,
  CAST("region" AS VARCHAR(MAX)) AS label,
  CAST(NULL AS DATE) AS period,
  CAST(COUNT(*) AS DOUBLE PRECISION),
  NULL,
  NULL,
  NULL,
  NULL,
  NULL
FROM "raw"."buyers"
WHERE
  TRUE
GROUP BY
  3,
  4;

-- trueup.measure.past
SELECT
  CAST(ABS(
    (
      STRTOL(
        LEFT(
          MD5(
            SUBSTRING(
              COALESCE('|' || CAST(COALESCE(CAST("buyer_id" AS VARCHAR(MAX)), '') AS VARCHAR(MAX)), '') || COALESCE('|' || CAST('' AS VARCHAR(MAX)), ''),
              2
            )
          ),
          15
        ),
        16
      ) % 1000003
    ) % 1000003
  ) AS BIGINT) % 64,
  COUNT(*),
  SUM(
    CAST(ABS(
      (
        STRTOL(
          LEFT(
            MD5(
              SUBSTRING(
                COALESCE('|' || CAST(COALESCE(CAST("buyer_id" AS VARCHAR(MAX)), '') AS VARCHAR(MAX)), '') || (
                  COALESCE('|' || CAST(COALESCE(CAST("region" AS VARCHAR(MAX)), '') AS VARCHAR(MAX)), '') || COALESCE('|' || CAST('' AS VARCHAR(MAX)), '')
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
  )
FROM "raw"."buyers"
GROUP BY
  1;

-- trueup.detect.between_scans
SELECT
  REPLACE(
    REPLACE(
      LEFT(
        TRANSLATE(
          REGEXP_REPLACE(
            REGEXP_REPLACE(
              REGEXP_REPLACE(CAST(MIN(CAST("buyer_id" AS VARCHAR(MAX))) AS VARCHAR(MAX)), '[^ -~]', '?'),
              '([0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12})(.*)',
              CHR(  1) || '\\3'
            ),
            '([0-9a-fA-F]{16,})(.*)',
            CHR(  2) || '\\2'
          ),
          'ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789',
          'AAAAAAAAAAAAAAAAAAAAAAAAAAaaaaaaaaaaaaaaaaaaaaaaaaaa9999999999'
        ),
        60
      ),
      CHR(  1),
      CASE
        WHEN CAST(MIN(CAST("buyer_id" AS VARCHAR(MAX))) AS VARCHAR(MAX)) ~ '[A-F]'
        AND NOT CAST(MIN(CAST("buyer_id" AS VARCHAR(MAX))) AS VARCHAR(MAX)) ~ '[a-f]'
        THEN '<UUID>'
        ELSE '<uuid>'
      END
    ),
    CHR(  2),
    CASE
      WHEN CAST(MIN(CAST("buyer_id" AS VARCHAR(MAX))) AS VARCHAR(MAX)) ~ '[A-F]'
      AND NOT CAST(MIN(CAST("buyer_id" AS VARCHAR(MAX))) AS VARCHAR(MAX)) ~ '[a-f]'
      THEN '<HEX>'
      ELSE '<hex>'
    END
  ),
  REPLACE(
    REPLACE(
      LEFT(
        TRANSLATE(
          REGEXP_REPLACE(
            REGEXP_REPLACE(
              REGEXP_REPLACE(CAST(MAX(CAST("buyer_id" AS VARCHAR(MAX))) AS VARCHAR(MAX)), '[^ -~]', '?'),
              '([0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12})(.*)',
              CHR(  1) || '\\3'
            ),
            '([0-9a-fA-F]{16,})(.*)',
            CHR(  2) || '\\2'
          ),
          'ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789',
          'AAAAAAAAAAAAAAAAAAAAAAAAAAaaaaaaaaaaaaaaaaaaaaaaaaaa9999999999'
        ),
        60
      ),
      CHR(  1),
      CASE
        WHEN CAST(MAX(CAST("buyer_id" AS VARCHAR(MAX))) AS VARCHAR(MAX)) ~ '[A-F]'
        AND NOT CAST(MAX(CAST("buyer_id" AS VARCHAR(MAX))) AS VARCHAR(MAX)) ~ '[a-f]'
        THEN '<UUID>'
        ELSE '<uuid>'
      END
    ),
    CHR(  2),
    CASE
      WHEN CAST(MAX(CAST("buyer_id" AS VARCHAR(MAX))) AS VARCHAR(MAX)) ~ '[A-F]'
      AND NOT CAST(MAX(CAST("buyer_id" AS VARCHAR(MAX))) AS VARCHAR(MAX)) ~ '[a-f]'
      THEN '<HEX>'
      ELSE '<hex>'
    END
  )
FROM "raw"."buyers";

-- trueup.detect.schema
WITH "_0_sales" AS (
  
  select o.order_id, b.region, o.amount, o.ordered_at
  from raw.orders as o join raw.buyers as b on b.buyer_id = o.buyer_id
  
)
SELECT
  *
FROM "_0_sales" AS t;

-- trueup.measure.probe_queries
SELECT
  period,
  COALESCE(SUM(n), 0) AS with_key,
  COALESCE(SUM(CASE WHEN partners > 0 THEN n END), 0) AS matched,
  COALESCE(SUM(CASE WHEN partners > 1 THEN n END), 0) AS doubled,
  COUNT(*) AS keys
FROM (
  SELECT
    s.period,
    "s"."c0",
    s.n,
    COALESCE(SUM(o.n), 0) AS partners
  FROM (
    SELECT
      CAST((
        "s"."_event_time" AT TIME ZONE 'UTC'
      ) AT TIME ZONE 'Europe/Paris' AS DATE) AS period,
      "s"."c0",
      COUNT(*) AS n
    FROM (
      SELECT
        "o"."buyer_id" AS "c0",
        "o"."ordered_at" AS "_event_time"
      FROM "raw"."orders" AS "o"
    ) AS s
    WHERE
      (
        "s"."_event_time" >= CAST('2025-11-21 23:00:00' AS TIMESTAMP)
        AND "s"."_event_time" < CAST('2026-03-02 23:00:00' AS TIMESTAMP)
      )
      AND (
        NOT "s"."c0" IS NULL
      )
    GROUP BY
      1,
      "s"."c0"
  ) AS s
  LEFT JOIN (
    SELECT
      "c0",
      COUNT(*) AS n
    FROM (
      SELECT
        "b"."buyer_id" AS "c0"
      FROM "raw"."buyers" AS "b"
    ) AS o
    GROUP BY
      "c0"
  ) AS o
    ON "o"."c0" = "s"."c0"
  GROUP BY
    s.period,
    "s"."c0",
    s.n
) AS s
GROUP BY
  1
ORDER BY
  1;

-- trueup.measure.probe_queries
SELECT
  period,
  COALESCE(SUM(n), 0) AS with_key,
  COALESCE(SUM(CASE WHEN partners > 0 THEN n END), 0) AS matched,
  COALESCE(SUM(CASE WHEN partners > 1 THEN n END), 0) AS doubled,
  COUNT(*) AS keys
FROM (
  SELECT
    s.period,
    "s"."c0",
    s.n,
    COALESCE(SUM(o.n), 0) AS partners
  FROM (
    SELECT
      CAST(NULL AS DATE) AS period,
      "s"."c0",
      COUNT(*) AS n
    FROM (
      SELECT
        "b"."buyer_id" AS "c0"
      FROM "raw"."buyers" AS "b"
    ) AS s
    WHERE
      TRUE AND (
        NOT "s"."c0" IS NULL
      )
    GROUP BY
      1,
      "s"."c0"
  ) AS s
  LEFT JOIN (
    SELECT
      "c0",
      COUNT(*) AS n
    FROM (
      SELECT
        "o"."buyer_id" AS "c0"
      FROM "raw"."orders" AS "o"
    ) AS o
    GROUP BY
      "c0"
  ) AS o
    ON "s"."c0" = "o"."c0"
  GROUP BY
    s.period,
    "s"."c0",
    s.n
) AS s
GROUP BY
  1
ORDER BY
  1;

-- trueup.measure.census
SELECT
  "period",
  "counted",
  "dated",
  "min_event",
  "max_event",
  NULL,
  NULL
FROM (
  SELECT
    CASE
      WHEN "ordered_at" >= CAST('1970-12-31 23:00:00' AS TIMESTAMP)
      AND "ordered_at" < CAST('2027-03-31 22:00:00' AS TIMESTAMP)
      THEN CAST((
        "ordered_at" AT TIME ZONE 'UTC'
      ) AT TIME ZONE 'Europe/Paris' AS DATE)
    END AS "period",
    COUNT(*) AS "counted",
    COUNT("ordered_at") AS "dated",
    MIN(
      CASE
        WHEN "ordered_at" >= CAST('1970-12-31 23:00:00' AS TIMESTAMP)
        AND "ordered_at" < CAST('2027-03-31 22:00:00' AS TIMESTAMP)
        THEN "ordered_at"
      END
    ) AS "min_event",
    MAX(
      CASE
        WHEN "ordered_at" >= CAST('1970-12-31 23:00:00' AS TIMESTAMP)
        AND "ordered_at" < CAST('2027-03-31 22:00:00' AS TIMESTAMP)
        THEN "ordered_at"
      END
    ) AS "max_event"
  FROM "marts"."sales" AS trueup_row
  WHERE
    TRUE
  GROUP BY
    1
) AS days;

-- trueup.measure.reconcile
WITH "_0_sales" AS (
  
  select o.order_id, b.region, o.amount, o.ordered_at
  from raw.orders as o join raw.buyers as b on b.buyer_id = o.buyer_id
  
)
SELECT
  COALESCE(g.period, h.period) AS period,
  COALESCE(h.total, 0) AS held,
  COALESCE(g.total, 0) AS given_by_its_sql
FROM (
  SELECT
    CAST((
      "ordered_at" AT TIME ZONE 'UTC'
    ) AT TIME ZONE 'Europe/Paris' AS DATE) AS period,
    COUNT(*) AS total
  FROM "marts"."sales" AS t
  WHERE
    "ordered_at" >= CAST('2025-12-31 23:00:00' AS TIMESTAMP)
    AND "ordered_at" < CAST('2026-03-02 23:00:00' AS TIMESTAMP)
  GROUP BY
    1
) AS h
FULL JOIN (
  SELECT
    CAST((
      "ordered_at" AT TIME ZONE 'UTC'
    ) AT TIME ZONE 'Europe/Paris' AS DATE) AS period,
    COUNT(*) AS total
  FROM "_0_sales" AS t
  WHERE
    "ordered_at" >= CAST('2025-12-31 23:00:00' AS TIMESTAMP)
    AND "ordered_at" < CAST('2026-03-02 23:00:00' AS TIMESTAMP)
  GROUP BY
    1
) AS g
  ON g.period = h.period
ORDER BY
  1;

-- trueup.measure.day_queries
SELECT
  0 AS part,
  '' AS segment,
  CAST(NULL AS VARCHAR(MAX)) AS label,
  CAST((
    "ordered_at" AT TIME ZONE 'UTC'
  ) AT TIME ZONE 'Europe/Paris' AS DATE) AS period,
  CAST(COUNT(*) AS DOUBLE PRECISION),
  CAST(COUNT("order_id") AS DOUBLE PRECISION),
  CAST(COUNT("region") AS DOUBLE PRECISION),
  CAST(COUNT("amount") AS DOUBLE PRECISION),
  CAST(COUNT("ordered_at") AS DOUBLE PRECISION),
  CAST(AVG(
    CAST(LN(CAST(NULLIF(ABS(CAST("amount" AS DOUBLE PRECISION)), 0) AS DOUBLE PRECISION)) AS DOUBLE PRECISION)
  ) AS DOUBLE PRECISION),
  CAST(SUM(CAST("amount" AS DOUBLE PRECISION)) AS DOUBLE PRECISION)
FROM "marts"."sales"
WHERE
  "ordered_at" >= CAST('2025-09-02 22:00:00' AS TIMESTAMP)
  AND "ordered_at" < CAST('2026-03-02 23:00:00' AS TIMESTAMP)
GROUP BY
  4;
