SELECT
  "date",
  (
    CAST(DATEDIFF(
      MICROSECOND,
      CAST('1970-01-01' AS TIMESTAMP),
      CAST((
        CAST("date" AS TIMESTAMP) AT TIME ZONE 'Europe/Paris'
      ) AT TIME ZONE 'UTC' AS TIMESTAMP)
    ) AS DOUBLE PRECISION) / 1000000
  )
FROM t
WHERE
  "date" >= CAST('2026-02-27' AS DATE) AND "date" < CAST('2026-02-28' AS DATE);

SELECT
  CAST((
    "timestamp" AT TIME ZONE 'UTC'
  ) AT TIME ZONE 'Europe/Paris' AS DATE),
  (
    CAST(DATEDIFF(MICROSECOND, CAST('1970-01-01' AS TIMESTAMP), CAST("timestamp" AS TIMESTAMP)) AS DOUBLE PRECISION) / 1000000
  )
FROM t
WHERE
  "timestamp" >= CAST('2026-02-26 23:00:00' AS TIMESTAMP)
  AND "timestamp" < CAST('2026-02-27 23:00:00' AS TIMESTAMP);

SELECT
  CAST("timestamptz" AT TIME ZONE 'Europe/Paris' AS DATE),
  (
    CAST(DATEDIFF(MICROSECOND, CAST('1970-01-01' AS TIMESTAMP), CAST("timestamptz" AT TIME ZONE 'UTC' AS TIMESTAMP)) AS DOUBLE PRECISION) / 1000000
  )
FROM t
WHERE
  "timestamptz" >= CAST('2026-02-26 23:00:00+00:00' AS TIMESTAMP WITH TIME ZONE)
  AND "timestamptz" < CAST('2026-02-27 23:00:00+00:00' AS TIMESTAMP WITH TIME ZONE);

SELECT
  CAST((
    CASE
      WHEN NOT "text" ~ '^[0-9]{4}-(0[1-9]|1[0-2])-(0[1-9]|[12][0-9]|3[01])([ T]([01]\\d|2[0-4]):[0-5]\\d.*)?$'
      OR "text" LIKE '0000%'
      THEN NULL
      WHEN "text" ~ ':\\d\\d.*(Z|UTC|[+-]\\d\\d(:?\\d\\d)?)$'
      THEN CAST(CASE
        WHEN "text" ~ '^[0-9]{4}-(0[1-9]|1[0-2])-(0[1-9]|[12][0-9]|3[01])([ T](([01][0-9]|2[0-3]):[0-5][0-9](:[0-5][0-9]([.][0-9]{1,20})?)?|24:00(:00([.]0{1,20})?)?|(0[1-9]|1[0-2]):[0-5][0-9](:[0-5][0-9]([.][0-9]{1,20})?)? ?[AaPp][Mm])( ?(Z|UTC|GMT|[+-](0[0-9]|1[0-5])(:?[0-5][0-9])?))?)? *$'
        AND "text" ~ '^([0-9]{4}-((0[13578]|1[02])-|(0[469]|11)-([012]|30)|02-([01]|2[0-8]))|([0-9]{2}(0[48]|[2468][048]|[13579][26])|([02468][048]|[13579][26])00)-02-29)'
        THEN "text"
      END AS TIMESTAMP WITH TIME ZONE) AT TIME ZONE 'UTC'
      ELSE CAST(CASE
        WHEN "text" ~ '^[0-9]{4}-(0[1-9]|1[0-2])-(0[1-9]|[12][0-9]|3[01])([ T](([01][0-9]|2[0-3]):[0-5][0-9](:[0-5][0-9]([.][0-9]{1,20})?)?|24:00(:00([.]0{1,20})?)?|(0[1-9]|1[0-2]):[0-5][0-9](:[0-5][0-9]([.][0-9]{1,20})?)? ?[AaPp][Mm])( ?(Z|UTC|GMT|[+-](0[0-9]|1[0-5])(:?[0-5][0-9])?))?)? *$'
        AND "text" ~ '^([0-9]{4}-((0[13578]|1[02])-|(0[469]|11)-([012]|30)|02-([01]|2[0-8]))|([0-9]{2}(0[48]|[2468][048]|[13579][26])|([02468][048]|[13579][26])00)-02-29)'
        THEN "text"
      END AS TIMESTAMP)
    END AT TIME ZONE 'UTC'
  ) AT TIME ZONE 'Europe/Paris' AS DATE),
  (
    CAST(DATEDIFF(
      MICROSECOND,
      CAST('1970-01-01' AS TIMESTAMP),
      CAST(CASE
        WHEN NOT "text" ~ '^[0-9]{4}-(0[1-9]|1[0-2])-(0[1-9]|[12][0-9]|3[01])([ T]([01]\\d|2[0-4]):[0-5]\\d.*)?$'
        OR "text" LIKE '0000%'
        THEN NULL
        WHEN "text" ~ ':\\d\\d.*(Z|UTC|[+-]\\d\\d(:?\\d\\d)?)$'
        THEN CAST(CASE
          WHEN "text" ~ '^[0-9]{4}-(0[1-9]|1[0-2])-(0[1-9]|[12][0-9]|3[01])([ T](([01][0-9]|2[0-3]):[0-5][0-9](:[0-5][0-9]([.][0-9]{1,20})?)?|24:00(:00([.]0{1,20})?)?|(0[1-9]|1[0-2]):[0-5][0-9](:[0-5][0-9]([.][0-9]{1,20})?)? ?[AaPp][Mm])( ?(Z|UTC|GMT|[+-](0[0-9]|1[0-5])(:?[0-5][0-9])?))?)? *$'
          AND "text" ~ '^([0-9]{4}-((0[13578]|1[02])-|(0[469]|11)-([012]|30)|02-([01]|2[0-8]))|([0-9]{2}(0[48]|[2468][048]|[13579][26])|([02468][048]|[13579][26])00)-02-29)'
          THEN "text"
        END AS TIMESTAMP WITH TIME ZONE) AT TIME ZONE 'UTC'
        ELSE CAST(CASE
          WHEN "text" ~ '^[0-9]{4}-(0[1-9]|1[0-2])-(0[1-9]|[12][0-9]|3[01])([ T](([01][0-9]|2[0-3]):[0-5][0-9](:[0-5][0-9]([.][0-9]{1,20})?)?|24:00(:00([.]0{1,20})?)?|(0[1-9]|1[0-2]):[0-5][0-9](:[0-5][0-9]([.][0-9]{1,20})?)? ?[AaPp][Mm])( ?(Z|UTC|GMT|[+-](0[0-9]|1[0-5])(:?[0-5][0-9])?))?)? *$'
          AND "text" ~ '^([0-9]{4}-((0[13578]|1[02])-|(0[469]|11)-([012]|30)|02-([01]|2[0-8]))|([0-9]{2}(0[48]|[2468][048]|[13579][26])|([02468][048]|[13579][26])00)-02-29)'
          THEN "text"
        END AS TIMESTAMP)
      END AS TIMESTAMP)
    ) AS DOUBLE PRECISION) / 1000000
  )
FROM t
WHERE
  CASE
    WHEN NOT "text" ~ '^[0-9]{4}-(0[1-9]|1[0-2])-(0[1-9]|[12][0-9]|3[01])([ T]([01]\\d|2[0-4]):[0-5]\\d.*)?$'
    OR "text" LIKE '0000%'
    THEN NULL
    WHEN "text" ~ ':\\d\\d.*(Z|UTC|[+-]\\d\\d(:?\\d\\d)?)$'
    THEN CAST(CASE
      WHEN "text" ~ '^[0-9]{4}-(0[1-9]|1[0-2])-(0[1-9]|[12][0-9]|3[01])([ T](([01][0-9]|2[0-3]):[0-5][0-9](:[0-5][0-9]([.][0-9]{1,20})?)?|24:00(:00([.]0{1,20})?)?|(0[1-9]|1[0-2]):[0-5][0-9](:[0-5][0-9]([.][0-9]{1,20})?)? ?[AaPp][Mm])( ?(Z|UTC|GMT|[+-](0[0-9]|1[0-5])(:?[0-5][0-9])?))?)? *$'
      AND "text" ~ '^([0-9]{4}-((0[13578]|1[02])-|(0[469]|11)-([012]|30)|02-([01]|2[0-8]))|([0-9]{2}(0[48]|[2468][048]|[13579][26])|([02468][048]|[13579][26])00)-02-29)'
      THEN "text"
    END AS TIMESTAMP WITH TIME ZONE) AT TIME ZONE 'UTC'
    ELSE CAST(CASE
      WHEN "text" ~ '^[0-9]{4}-(0[1-9]|1[0-2])-(0[1-9]|[12][0-9]|3[01])([ T](([01][0-9]|2[0-3]):[0-5][0-9](:[0-5][0-9]([.][0-9]{1,20})?)?|24:00(:00([.]0{1,20})?)?|(0[1-9]|1[0-2]):[0-5][0-9](:[0-5][0-9]([.][0-9]{1,20})?)? ?[AaPp][Mm])( ?(Z|UTC|GMT|[+-](0[0-9]|1[0-5])(:?[0-5][0-9])?))?)? *$'
      AND "text" ~ '^([0-9]{4}-((0[13578]|1[02])-|(0[469]|11)-([012]|30)|02-([01]|2[0-8]))|([0-9]{2}(0[48]|[2468][048]|[13579][26])|([02468][048]|[13579][26])00)-02-29)'
      THEN "text"
    END AS TIMESTAMP)
  END >= CAST('2026-02-26 23:00:00' AS TIMESTAMP)
  AND CASE
    WHEN NOT "text" ~ '^[0-9]{4}-(0[1-9]|1[0-2])-(0[1-9]|[12][0-9]|3[01])([ T]([01]\\d|2[0-4]):[0-5]\\d.*)?$'
    OR "text" LIKE '0000%'
    THEN NULL
    WHEN "text" ~ ':\\d\\d.*(Z|UTC|[+-]\\d\\d(:?\\d\\d)?)$'
    THEN CAST(CASE
      WHEN "text" ~ '^[0-9]{4}-(0[1-9]|1[0-2])-(0[1-9]|[12][0-9]|3[01])([ T](([01][0-9]|2[0-3]):[0-5][0-9](:[0-5][0-9]([.][0-9]{1,20})?)?|24:00(:00([.]0{1,20})?)?|(0[1-9]|1[0-2]):[0-5][0-9](:[0-5][0-9]([.][0-9]{1,20})?)? ?[AaPp][Mm])( ?(Z|UTC|GMT|[+-](0[0-9]|1[0-5])(:?[0-5][0-9])?))?)? *$'
      AND "text" ~ '^([0-9]{4}-((0[13578]|1[02])-|(0[469]|11)-([012]|30)|02-([01]|2[0-8]))|([0-9]{2}(0[48]|[2468][048]|[13579][26])|([02468][048]|[13579][26])00)-02-29)'
      THEN "text"
    END AS TIMESTAMP WITH TIME ZONE) AT TIME ZONE 'UTC'
    ELSE CAST(CASE
      WHEN "text" ~ '^[0-9]{4}-(0[1-9]|1[0-2])-(0[1-9]|[12][0-9]|3[01])([ T](([01][0-9]|2[0-3]):[0-5][0-9](:[0-5][0-9]([.][0-9]{1,20})?)?|24:00(:00([.]0{1,20})?)?|(0[1-9]|1[0-2]):[0-5][0-9](:[0-5][0-9]([.][0-9]{1,20})?)? ?[AaPp][Mm])( ?(Z|UTC|GMT|[+-](0[0-9]|1[0-5])(:?[0-5][0-9])?))?)? *$'
      AND "text" ~ '^([0-9]{4}-((0[13578]|1[02])-|(0[469]|11)-([012]|30)|02-([01]|2[0-8]))|([0-9]{2}(0[48]|[2468][048]|[13579][26])|([02468][048]|[13579][26])00)-02-29)'
      THEN "text"
    END AS TIMESTAMP)
  END < CAST('2026-02-27 23:00:00' AS TIMESTAMP);

SELECT
  CAST((
    (
      CAST('1970-01-01' AS TIMESTAMP) + (
        CAST("epoch_s" AS DOUBLE PRECISION) / 1
      ) * INTERVAL '1 SECOND'
    ) AT TIME ZONE 'UTC'
  ) AT TIME ZONE 'Europe/Paris' AS DATE),
  (
    CAST(DATEDIFF(
      MICROSECOND,
      CAST('1970-01-01' AS TIMESTAMP),
      CAST((
        (
          CAST('1970-01-01' AS TIMESTAMP) + (
            CAST("epoch_s" AS DOUBLE PRECISION) / 1
          ) * INTERVAL '1 SECOND'
        ) AT TIME ZONE 'UTC'
      ) AT TIME ZONE 'UTC' AS TIMESTAMP)
    ) AS DOUBLE PRECISION) / 1000000
  )
FROM t
WHERE
  "epoch_s" >= 1772146800 AND "epoch_s" < 1772233200;

SELECT
  CAST((
    (
      CAST('1970-01-01' AS TIMESTAMP) + (
        CAST("epoch_ms" AS DOUBLE PRECISION) / 1000.0
      ) * INTERVAL '1 SECOND'
    ) AT TIME ZONE 'UTC'
  ) AT TIME ZONE 'Europe/Paris' AS DATE),
  (
    CAST(DATEDIFF(
      MICROSECOND,
      CAST('1970-01-01' AS TIMESTAMP),
      CAST((
        (
          CAST('1970-01-01' AS TIMESTAMP) + (
            CAST("epoch_ms" AS DOUBLE PRECISION) / 1000.0
          ) * INTERVAL '1 SECOND'
        ) AT TIME ZONE 'UTC'
      ) AT TIME ZONE 'UTC' AS TIMESTAMP)
    ) AS DOUBLE PRECISION) / 1000000
  )
FROM t
WHERE
  "epoch_ms" >= 1772146800000 AND "epoch_ms" < 1772233200000;
