-- trueup.features.review.data.rows
WITH `_0_compared` AS (
  
  select order_id, status, amount as amount, ordered_at from raw.orders
  
)
SELECT
  *
FROM `_0_compared` AS t;

-- trueup.features.review.data.rows
WITH `_0_compared` AS (
  
  select order_id, status, round(amount, -1) as amount, ordered_at from raw.orders
  
)
SELECT
  *
FROM `_0_compared` AS t;

-- trueup.features.review.data.rows
SELECT
  COUNT(*) AS `m0`,
  SUM(
    CAST(CONV(
      SUBSTRING(
        MD5(
          CONCAT(
            COALESCE(
              CONCAT(
                CAST(CHAR_LENGTH(CAST(`trueup_row`.`c0` AS CHAR CHARACTER SET utf8mb4) COLLATE utf8mb4_bin) AS CHAR CHARACTER SET utf8mb4) COLLATE utf8mb4_bin,
                ':',
                CAST(`trueup_row`.`c0` AS CHAR CHARACTER SET utf8mb4) COLLATE utf8mb4_bin
              ),
              '-'
            ),
            COALESCE(
              CONCAT(
                CAST(CHAR_LENGTH(CAST(`trueup_row`.`c1` AS CHAR CHARACTER SET utf8mb4) COLLATE utf8mb4_bin) AS CHAR CHARACTER SET utf8mb4) COLLATE utf8mb4_bin,
                ':',
                CAST(`trueup_row`.`c1` AS CHAR CHARACTER SET utf8mb4) COLLATE utf8mb4_bin
              ),
              '-'
            ),
            COALESCE(
              CONCAT(
                CAST(CHAR_LENGTH(CAST(`trueup_row`.`c2` AS CHAR CHARACTER SET utf8mb4) COLLATE utf8mb4_bin) AS CHAR CHARACTER SET utf8mb4) COLLATE utf8mb4_bin,
                ':',
                CAST(`trueup_row`.`c2` AS CHAR CHARACTER SET utf8mb4) COLLATE utf8mb4_bin
              ),
              '-'
            ),
            COALESCE(
              CONCAT(
                CAST(CHAR_LENGTH(CAST(`trueup_row`.`c3` AS CHAR CHARACTER SET utf8mb4) COLLATE utf8mb4_bin) AS CHAR CHARACTER SET utf8mb4) COLLATE utf8mb4_bin,
                ':',
                CAST(`trueup_row`.`c3` AS CHAR CHARACTER SET utf8mb4) COLLATE utf8mb4_bin
              ),
              '-'
            ),
            ''
          )
        ),
        1,
        15
      ),
      16,
      10
    ) AS SIGNED)
  ) AS `m1`,
  SUM(CAST(CONV(SUBSTRING(MD5(`c0`), 1, 15), 16, 10) AS SIGNED) % 1000003) AS `m2`,
  SUM(CAST(CONV(SUBSTRING(MD5(`c1`), 1, 15), 16, 10) AS SIGNED) % 1000003) AS `m3`,
  SUM(CAST(CONV(SUBSTRING(MD5(`c2`), 1, 15), 16, 10) AS SIGNED) % 1000003) AS `m4`,
  SUM(CAST(CONV(SUBSTRING(MD5(`c3`), 1, 15), 16, 10) AS SIGNED) % 1000003) AS `m5`
FROM (
  SELECT
    CAST(MD5(CAST(`trueup_row`.`order_id` AS CHAR CHARACTER SET utf8mb4) COLLATE utf8mb4_bin) AS CHAR CHARACTER SET utf8mb4) COLLATE utf8mb4_bin AS `c0`,
    CAST(MD5(CAST(`trueup_row`.`status` AS CHAR CHARACTER SET utf8mb4) COLLATE utf8mb4_bin) AS CHAR CHARACTER SET utf8mb4) COLLATE utf8mb4_bin AS `c1`,
    CAST(MD5(CAST(`trueup_row`.`amount` AS CHAR CHARACTER SET utf8mb4) COLLATE utf8mb4_bin) AS CHAR CHARACTER SET utf8mb4) COLLATE utf8mb4_bin AS `c2`,
    CAST(MD5(CAST(`trueup_row`.`ordered_at` AS CHAR CHARACTER SET utf8mb4) COLLATE utf8mb4_bin) AS CHAR CHARACTER SET utf8mb4) COLLATE utf8mb4_bin AS `c3`
  FROM (
  WITH `_0_compared` AS (
  select order_id, status, amount as amount, ordered_at from raw.orders
  ) SELECT * FROM `_0_compared` AS t
  ) AS trueup_row
) AS trueup_row;

-- trueup.features.review.data.rows
SELECT
  COUNT(*) AS `m0`,
  SUM(
    CAST(CONV(
      SUBSTRING(
        MD5(
          CONCAT(
            COALESCE(
              CONCAT(
                CAST(CHAR_LENGTH(CAST(`trueup_row`.`c0` AS CHAR CHARACTER SET utf8mb4) COLLATE utf8mb4_bin) AS CHAR CHARACTER SET utf8mb4) COLLATE utf8mb4_bin,
                ':',
                CAST(`trueup_row`.`c0` AS CHAR CHARACTER SET utf8mb4) COLLATE utf8mb4_bin
              ),
              '-'
            ),
            COALESCE(
              CONCAT(
                CAST(CHAR_LENGTH(CAST(`trueup_row`.`c1` AS CHAR CHARACTER SET utf8mb4) COLLATE utf8mb4_bin) AS CHAR CHARACTER SET utf8mb4) COLLATE utf8mb4_bin,
                ':',
                CAST(`trueup_row`.`c1` AS CHAR CHARACTER SET utf8mb4) COLLATE utf8mb4_bin
              ),
              '-'
            ),
            COALESCE(
              CONCAT(
                CAST(CHAR_LENGTH(CAST(`trueup_row`.`c2` AS CHAR CHARACTER SET utf8mb4) COLLATE utf8mb4_bin) AS CHAR CHARACTER SET utf8mb4) COLLATE utf8mb4_bin,
                ':',
                CAST(`trueup_row`.`c2` AS CHAR CHARACTER SET utf8mb4) COLLATE utf8mb4_bin
              ),
              '-'
            ),
            COALESCE(
              CONCAT(
                CAST(CHAR_LENGTH(CAST(`trueup_row`.`c3` AS CHAR CHARACTER SET utf8mb4) COLLATE utf8mb4_bin) AS CHAR CHARACTER SET utf8mb4) COLLATE utf8mb4_bin,
                ':',
                CAST(`trueup_row`.`c3` AS CHAR CHARACTER SET utf8mb4) COLLATE utf8mb4_bin
              ),
              '-'
            ),
            ''
          )
        ),
        1,
        15
      ),
      16,
      10
    ) AS SIGNED)
  ) AS `m1`,
  SUM(CAST(CONV(SUBSTRING(MD5(`c0`), 1, 15), 16, 10) AS SIGNED) % 1000003) AS `m2`,
  SUM(CAST(CONV(SUBSTRING(MD5(`c1`), 1, 15), 16, 10) AS SIGNED) % 1000003) AS `m3`,
  SUM(CAST(CONV(SUBSTRING(MD5(`c2`), 1, 15), 16, 10) AS SIGNED) % 1000003) AS `m4`,
  SUM(CAST(CONV(SUBSTRING(MD5(`c3`), 1, 15), 16, 10) AS SIGNED) % 1000003) AS `m5`
FROM (
  SELECT
    CAST(MD5(CAST(`trueup_row`.`order_id` AS CHAR CHARACTER SET utf8mb4) COLLATE utf8mb4_bin) AS CHAR CHARACTER SET utf8mb4) COLLATE utf8mb4_bin AS `c0`,
    CAST(MD5(CAST(`trueup_row`.`status` AS CHAR CHARACTER SET utf8mb4) COLLATE utf8mb4_bin) AS CHAR CHARACTER SET utf8mb4) COLLATE utf8mb4_bin AS `c1`,
    CAST(MD5(CAST(`trueup_row`.`amount` AS CHAR CHARACTER SET utf8mb4) COLLATE utf8mb4_bin) AS CHAR CHARACTER SET utf8mb4) COLLATE utf8mb4_bin AS `c2`,
    CAST(MD5(CAST(`trueup_row`.`ordered_at` AS CHAR CHARACTER SET utf8mb4) COLLATE utf8mb4_bin) AS CHAR CHARACTER SET utf8mb4) COLLATE utf8mb4_bin AS `c3`
  FROM (
  WITH `_0_compared` AS (
  select order_id, status, round(amount, -1) as amount, ordered_at from raw.orders
  ) SELECT * FROM `_0_compared` AS t
  ) AS trueup_row
) AS trueup_row;

-- trueup.features.review.data.rows
SELECT
  COUNT(*) AS `m0`,
  COUNT(
    DISTINCT (
      CAST(MD5(CAST(`trueup_row`.`order_id` AS CHAR CHARACTER SET utf8mb4) COLLATE utf8mb4_bin) AS CHAR CHARACTER SET utf8mb4) COLLATE utf8mb4_bin
    ) IS NULL, COALESCE(
      CAST(MD5(CAST(`trueup_row`.`order_id` AS CHAR CHARACTER SET utf8mb4) COLLATE utf8mb4_bin) AS CHAR CHARACTER SET utf8mb4) COLLATE utf8mb4_bin,
      ''
    ), 0 IS NULL, COALESCE(0, '')
  ) AS `m1`,
  COUNT(
    DISTINCT (
      CAST(MD5(CAST(`trueup_row`.`order_id` AS CHAR CHARACTER SET utf8mb4) COLLATE utf8mb4_bin) AS CHAR CHARACTER SET utf8mb4) COLLATE utf8mb4_bin
    ) IS NULL, COALESCE(
      CAST(MD5(CAST(`trueup_row`.`order_id` AS CHAR CHARACTER SET utf8mb4) COLLATE utf8mb4_bin) AS CHAR CHARACTER SET utf8mb4) COLLATE utf8mb4_bin,
      ''
    ), (
      CAST(MD5(CAST(`trueup_row`.`status` AS CHAR CHARACTER SET utf8mb4) COLLATE utf8mb4_bin) AS CHAR CHARACTER SET utf8mb4) COLLATE utf8mb4_bin
    ) IS NULL, COALESCE(
      CAST(MD5(CAST(`trueup_row`.`status` AS CHAR CHARACTER SET utf8mb4) COLLATE utf8mb4_bin) AS CHAR CHARACTER SET utf8mb4) COLLATE utf8mb4_bin,
      ''
    ), 0 IS NULL, COALESCE(0, '')
  ) AS `m2`,
  COUNT(
    DISTINCT (
      CAST(MD5(CAST(`trueup_row`.`order_id` AS CHAR CHARACTER SET utf8mb4) COLLATE utf8mb4_bin) AS CHAR CHARACTER SET utf8mb4) COLLATE utf8mb4_bin
    ) IS NULL, COALESCE(
      CAST(MD5(CAST(`trueup_row`.`order_id` AS CHAR CHARACTER SET utf8mb4) COLLATE utf8mb4_bin) AS CHAR CHARACTER SET utf8mb4) COLLATE utf8mb4_bin,
      ''
    ), (
      CAST(MD5(CAST(`trueup_row`.`status` AS CHAR CHARACTER SET utf8mb4) COLLATE utf8mb4_bin) AS CHAR CHARACTER SET utf8mb4) COLLATE utf8mb4_bin
    ) IS NULL, COALESCE(
      CAST(MD5(CAST(`trueup_row`.`status` AS CHAR CHARACTER SET utf8mb4) COLLATE utf8mb4_bin) AS CHAR CHARACTER SET utf8mb4) COLLATE utf8mb4_bin,
      ''
    ), (
      CAST(MD5(CAST(`trueup_row`.`ordered_at` AS CHAR CHARACTER SET utf8mb4) COLLATE utf8mb4_bin) AS CHAR CHARACTER SET utf8mb4) COLLATE utf8mb4_bin
    ) IS NULL, COALESCE(
      CAST(MD5(CAST(`trueup_row`.`ordered_at` AS CHAR CHARACTER SET utf8mb4) COLLATE utf8mb4_bin) AS CHAR CHARACTER SET utf8mb4) COLLATE utf8mb4_bin,
      ''
    ), 0 IS NULL, COALESCE(0, '')
  ) AS `m3`
FROM (
WITH `_0_compared` AS (
select order_id, status, amount as amount, ordered_at from raw.orders
) SELECT * FROM `_0_compared` AS t
) AS trueup_row;

-- trueup.features.review.data.rows
SELECT
  COUNT(CASE WHEN `low` = 1 THEN 1 END) AS `m0`,
  COUNT(CASE WHEN `high` = 0 THEN 1 END) AS `m1`,
  COUNT(
    CASE
      WHEN `low` < `high`
      AND (
        CASE
          WHEN `a0` = `b0` OR (
            `a0` IS NULL AND `b0` IS NULL
          )
          THEN 0
          WHEN `a0` IS NULL OR `b0` IS NULL
          THEN 1
          ELSE 1
        END = 1
        OR CASE
          WHEN `a1` = `b1` OR (
            `a1` IS NULL AND `b1` IS NULL
          )
          THEN 0
          WHEN `a1` IS NULL OR `b1` IS NULL
          THEN 1
          ELSE 1
        END = 1
        OR CASE
          WHEN `a2` = `b2` OR (
            `a2` IS NULL AND `b2` IS NULL
          )
          THEN 0
          WHEN `a2` IS NULL OR `b2` IS NULL
          THEN 1
          ELSE 1
        END = 1
      )
      THEN 1
    END
  ) AS `m2`,
  COUNT(
    CASE
      WHEN `low` < `high`
      AND (
        CASE
          WHEN `a0` = `b0` OR (
            `a0` IS NULL AND `b0` IS NULL
          )
          THEN 0
          WHEN `a0` IS NULL OR `b0` IS NULL
          THEN 1
          ELSE 1
        END = 1
      )
      THEN 1
    END
  ) AS `m3`,
  COUNT(
    CASE
      WHEN `low` < `high`
      AND (
        CASE
          WHEN `a1` = `b1` OR (
            `a1` IS NULL AND `b1` IS NULL
          )
          THEN 0
          WHEN `a1` IS NULL OR `b1` IS NULL
          THEN 1
          ELSE 1
        END = 1
      )
      THEN 1
    END
  ) AS `m4`,
  COUNT(
    CASE
      WHEN `low` < `high`
      AND (
        CASE
          WHEN `a2` = `b2` OR (
            `a2` IS NULL AND `b2` IS NULL
          )
          THEN 0
          WHEN `a2` IS NULL OR `b2` IS NULL
          THEN 1
          ELSE 1
        END = 1
      )
      THEN 1
    END
  ) AS `m5`
FROM (
  SELECT
    MIN(`side`) AS `low`,
    MAX(`side`) AS `high`,
    MAX(CASE WHEN `side` = 0 THEN `c1` END) AS `a0`,
    MAX(CASE WHEN `side` = 0 THEN `c2` END) AS `a1`,
    MAX(CASE WHEN `side` = 0 THEN `c3` END) AS `a2`,
    MAX(CASE WHEN `side` = 1 THEN `c1` END) AS `b0`,
    MAX(CASE WHEN `side` = 1 THEN `c2` END) AS `b1`,
    MAX(CASE WHEN `side` = 1 THEN `c3` END) AS `b2`
  FROM (
    SELECT
      r.*,
      ROW_NUMBER() OVER (
        PARTITION BY `side`, `c0`
        ORDER BY CASE WHEN `c1` IS NULL THEN 1 ELSE 0 END, `c1`, CASE WHEN `c2` IS NULL THEN 1 ELSE 0 END, `c2`, CASE WHEN `c3` IS NULL THEN 1 ELSE 0 END, `c3`
      ) AS `place`
    FROM (
      SELECT
        MIN(`side`) AS `side`,
        `c0`,
        `c1`,
        `c2`,
        `c3`
      FROM (
        SELECT
          u.*,
          ROW_NUMBER() OVER (
            PARTITION BY `side`, `c0`, `c1`, `c2`, `c3`
            ORDER BY CASE WHEN `side` IS NULL THEN 1 ELSE 0 END, `side`
          ) AS `nth`
        FROM (
          SELECT
            0 AS `side`,
            `order_id` AS `c0`,
            CAST(MD5(CAST(`trueup_row`.`status` AS CHAR CHARACTER SET utf8mb4) COLLATE utf8mb4_bin) AS CHAR CHARACTER SET utf8mb4) COLLATE utf8mb4_bin AS `c1`,
            `amount` AS `c2`,
            CAST(MD5(CAST(`trueup_row`.`ordered_at` AS CHAR CHARACTER SET utf8mb4) COLLATE utf8mb4_bin) AS CHAR CHARACTER SET utf8mb4) COLLATE utf8mb4_bin AS `c3`
          FROM (
          WITH `_0_compared` AS (
          select order_id, status, amount as amount, ordered_at from raw.orders
          ) SELECT * FROM `_0_compared` AS t
          ) AS trueup_row
          UNION ALL
          SELECT
            1 AS `side`,
            `order_id` AS `c0`,
            CAST(MD5(CAST(`trueup_row`.`status` AS CHAR CHARACTER SET utf8mb4) COLLATE utf8mb4_bin) AS CHAR CHARACTER SET utf8mb4) COLLATE utf8mb4_bin AS `c1`,
            `amount` AS `c2`,
            CAST(MD5(CAST(`trueup_row`.`ordered_at` AS CHAR CHARACTER SET utf8mb4) COLLATE utf8mb4_bin) AS CHAR CHARACTER SET utf8mb4) COLLATE utf8mb4_bin AS `c3`
          FROM (
          WITH `_0_compared` AS (
          select order_id, status, round(amount, -1) as amount, ordered_at from raw.orders
          ) SELECT * FROM `_0_compared` AS t
          ) AS trueup_row
        ) AS u
      ) AS c
      GROUP BY
        `c0`,
        `c1`,
        `c2`,
        `c3`,
        `nth`
      HAVING
        COUNT(*) = 1
    ) AS r
  ) AS p
  GROUP BY
    `c0`,
    `place`
) AS d;

-- trueup.features.review.data.rows
SELECT
  COUNT(*) AS `m0`,
  SUM(CAST(`amount` AS DOUBLE)) AS `m1`
FROM (
WITH `_0_compared` AS (
select order_id, status, amount as amount, ordered_at from raw.orders
) SELECT * FROM `_0_compared` AS t
) AS trueup_row;

-- trueup.features.review.data.rows
SELECT
  COUNT(*) AS `m0`,
  SUM(CAST(`amount` AS DOUBLE)) AS `m1`
FROM (
WITH `_0_compared` AS (
select order_id, status, round(amount, -1) as amount, ordered_at from raw.orders
) SELECT * FROM `_0_compared` AS t
) AS trueup_row;

-- trueup.features.review.data.rows
SELECT
  CAST(`status` AS CHAR CHARACTER SET utf8mb4) COLLATE utf8mb4_bin AS `m0`,
  COUNT(*) AS `m1`,
  SUM(CAST(`amount` AS DOUBLE)) AS `m2`
FROM (
WITH `_0_compared` AS (
select order_id, status, amount as amount, ordered_at from raw.orders
) SELECT * FROM `_0_compared` AS t
) AS trueup_row
GROUP BY
  1,
  CAST(MD5(CAST(`trueup_row`.`status` AS CHAR CHARACTER SET utf8mb4) COLLATE utf8mb4_bin) AS CHAR CHARACTER SET utf8mb4) COLLATE utf8mb4_bin
LIMIT 51;

-- trueup.features.review.data.rows
SELECT
  CAST(`status` AS CHAR CHARACTER SET utf8mb4) COLLATE utf8mb4_bin AS `m0`,
  COUNT(*) AS `m1`,
  SUM(CAST(`amount` AS DOUBLE)) AS `m2`
FROM (
WITH `_0_compared` AS (
select order_id, status, round(amount, -1) as amount, ordered_at from raw.orders
) SELECT * FROM `_0_compared` AS t
) AS trueup_row
GROUP BY
  1,
  CAST(MD5(CAST(`trueup_row`.`status` AS CHAR CHARACTER SET utf8mb4) COLLATE utf8mb4_bin) AS CHAR CHARACTER SET utf8mb4) COLLATE utf8mb4_bin
LIMIT 51;

-- trueup.features.review.data.rows
SELECT
  CAST(`ordered_at` AS DATE) AS `m0`,
  COUNT(*) AS `m1`,
  SUM(CAST(`amount` AS DOUBLE)) AS `m2`
FROM (
WITH `_0_compared` AS (
select order_id, status, amount as amount, ordered_at from raw.orders
) SELECT * FROM `_0_compared` AS t
) AS trueup_row
GROUP BY
  1
LIMIT 40000;

-- trueup.features.review.data.rows
SELECT
  CAST(`ordered_at` AS DATE) AS `m0`,
  COUNT(*) AS `m1`,
  SUM(CAST(`amount` AS DOUBLE)) AS `m2`
FROM (
WITH `_0_compared` AS (
select order_id, status, round(amount, -1) as amount, ordered_at from raw.orders
) SELECT * FROM `_0_compared` AS t
) AS trueup_row
GROUP BY
  1
LIMIT 40000;
