SELECT
  CAST(CAST('2026-01-15 12:00:00+00' AS TIMESTAMPTZ) AS TEXT),
  CAST(CAST('2026-07-15 12:00:00+00' AS TIMESTAMPTZ) AS TEXT),
  CAST(INTERVAL '1' DAY AS TEXT),
  CAST(CAST(1 AS DOUBLE) / 3 AS TEXT),
  CAST(CAST('a' AS BLOB) AS TEXT);

SELECT
  COUNT(*) AS n,
  SUM(CAST('0x' || SUBSTRING(MD5(CAST(trueup_row AS TEXT)), 1, 15) AS BIGINT)) AS h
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

SELECT
  CASE WHEN a.n = b.n AND a.h IS NOT DISTINCT FROM b.h THEN 0 ELSE 1 END
FROM (
  SELECT
    COUNT(*) AS n,
    SUM(CAST('0x' || SUBSTRING(MD5(CAST(trueup_row AS TEXT)), 1, 15) AS BIGINT)) AS h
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
    SUM(CAST('0x' || SUBSTRING(MD5(CAST(trueup_row AS TEXT)), 1, 15) AS BIGINT)) AS h
  FROM (
    SELECT
      *
    FROM "trueup_backup"."sales"
    WHERE
      TRUE
  ) AS trueup_row
) AS b;
