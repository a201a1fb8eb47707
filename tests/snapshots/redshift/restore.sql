SELECT
  CAST(CAST('2026-01-15 12:00:00+00:00' AS TIMESTAMP WITH TIME ZONE) AS VARCHAR(MAX));

-- trueup.execute.statements
SELECT
  *
FROM "marts"."sales"
WHERE
  "ordered_at" >= CAST('2026-02-26 23:00:00' AS TIMESTAMP)
  AND "ordered_at" < CAST('2026-02-27 23:00:00' AS TIMESTAMP);

SELECT
  COUNT(*) AS n,
  SUM(
    CAST(STRTOL(
      LEFT(
        MD5(
          (
            COALESCE(MD5(CAST("trueup_row"."order_id" AS VARCHAR(MAX))), '-') || COALESCE(MD5(CAST("trueup_row"."region" AS VARCHAR(MAX))), '-')
          ) || (
            COALESCE(MD5(CAST("trueup_row"."amount" AS VARCHAR(MAX))), '-') || COALESCE(MD5(CAST("trueup_row"."ordered_at" AS VARCHAR(MAX))), '-')
          )
        ),
        15
      ),
      16
    ) AS DECIMAL(38, 0))
  ) AS h
FROM (
  SELECT
    *
  FROM "marts"."sales"
  WHERE
    "ordered_at" >= CAST('2026-02-26 23:00:00' AS TIMESTAMP)
    AND "ordered_at" < CAST('2026-02-27 23:00:00' AS TIMESTAMP)
) AS trueup_row;

CREATE TEMPORARY TABLE "trueup_staged" AS
SELECT
  *
FROM "trueup_backup"."sales"
WHERE
  TRUE;

DELETE FROM "marts"."sales"
WHERE
  "ordered_at" >= CAST('2026-02-26 23:00:00' AS TIMESTAMP)
  AND "ordered_at" < CAST('2026-02-27 23:00:00' AS TIMESTAMP);

INSERT INTO "marts"."sales" (
  "order_id",
  "region",
  "amount",
  "ordered_at"
)
SELECT
  *
FROM "trueup_staged";

DROP TABLE trueup_staged;

-- trueup.execute.statements
SELECT
  *
FROM "trueup_backup"."sales"
WHERE
  TRUE;

SELECT
  CASE WHEN a.n = b.n AND COALESCE(a.h = b.h, a.h IS NULL AND b.h IS NULL) THEN 0 ELSE 1 END
FROM (
  SELECT
    COUNT(*) AS n,
    SUM(
      CAST(STRTOL(
        LEFT(
          MD5(
            (
              COALESCE(MD5(CAST("trueup_row"."order_id" AS VARCHAR(MAX))), '-') || COALESCE(MD5(CAST("trueup_row"."region" AS VARCHAR(MAX))), '-')
            ) || (
              COALESCE(MD5(CAST("trueup_row"."amount" AS VARCHAR(MAX))), '-') || COALESCE(MD5(CAST("trueup_row"."ordered_at" AS VARCHAR(MAX))), '-')
            )
          ),
          15
        ),
        16
      ) AS DECIMAL(38, 0))
    ) AS h
  FROM (
    SELECT
      *
    FROM "marts"."sales"
    WHERE
      "ordered_at" >= CAST('2026-02-26 23:00:00' AS TIMESTAMP)
      AND "ordered_at" < CAST('2026-02-27 23:00:00' AS TIMESTAMP)
  ) AS trueup_row
) AS a
CROSS JOIN (
  SELECT
    COUNT(*) AS n,
    SUM(
      CAST(STRTOL(
        LEFT(
          MD5(
            (
              COALESCE(MD5(CAST("trueup_row"."order_id" AS VARCHAR(MAX))), '-') || COALESCE(MD5(CAST("trueup_row"."region" AS VARCHAR(MAX))), '-')
            ) || (
              COALESCE(MD5(CAST("trueup_row"."amount" AS VARCHAR(MAX))), '-') || COALESCE(MD5(CAST("trueup_row"."ordered_at" AS VARCHAR(MAX))), '-')
            )
          ),
          15
        ),
        16
      ) AS DECIMAL(38, 0))
    ) AS h
  FROM (
    SELECT
      *
    FROM "trueup_backup"."sales"
    WHERE
      TRUE
  ) AS trueup_row
) AS b;
