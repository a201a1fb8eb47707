from contextlib import closing

import pytest
from stack.harness import path, table, topic
from stack.kafka_connect_double import KafkaConnectDouble

from trueup.connectors.registry import open_external_system
from trueup.core.base import utc_now
from trueup.core.connection_settings import ConnectionSettings
from trueup.core.errors import UnavailableError


@pytest.fixture
def connect():
    with KafkaConnectDouble() as double:
        yield double


@pytest.fixture
def kafka(connect):
    settings = ConnectionSettings(type="kafka_connect", url=connect.url)
    with closing(open_external_system("kafka", settings)) as neighbour:
        yield neighbour


def router(regex, replacement, **more):
    settings = {"type": "org.apache.kafka.connect.transforms.RegexRouter", "regex": regex}
    settings |= {"replacement": replacement, **more}
    return {"transforms": "r"} | {f"transforms.r.{key}": value for key, value in settings.items()}


S3 = {"s3.bucket.name": "lake"}
PG = {"connection.url": "jdbc:postgresql://db:5432/dw?password=hunter2"}
SNOW = {"snowflake.database.name": "DB", "snowflake.schema.name": "RAW"}
BQ = {"project": "p", "defaultDataset": "raw"}
ONLY_X = {"predicates.p.type": "a.TopicNameMatches", "predicates.p.pattern": "x.*"}
SINKS = [
    ("S3Sink", S3 | {"topics.dir": "/raw/k/"}, [path("s3", "lake/raw/k/shop.orders")]),
    ("S3Sink", S3 | {"topics.dir": ""}, [path("s3", "lake/shop.orders")]),
    ("S3Sink", {"s3.bucket.name": "${file:/etc/k:bucket}"}, []),
    ("S3Sink", S3 | router(r"(?<a>\w+)\.(.*)", "$2_${a}"), [path("s3", "lake/topics/orders_shop")]),
    ("S3Sink", S3 | router("orders", "no"), [path("s3", "lake/topics/shop.orders")]),
    ("S3Sink", S3 | router(r"\p{Lower}+", "x"), []),
    ("S3Sink", S3 | router(".*", "y", type="a.TimestampRouter"), []),
    (
        "S3Sink",
        S3 | ONLY_X | router(".*", "y", predicate="p"),
        [path("s3", "lake/topics/shop.orders")],
    ),
    (
        "S3Sink",
        S3 | ONLY_X | router(".*", "y", predicate="p", negate="true"),
        [path("s3", "lake/topics/y")],
    ),
    ("S3Sink", S3 | router(r"shop\.(.*?)", "$1k_"), [path("s3", "lake/topics/k_orders")]),
    ("io.aiven.kafka.connect.gcs.GcsSink", {"gcs.bucket.name": "b"}, []),
    ("GcsSink", {"gcs.bucket.name": "b"}, [path("gs", "b/topics/shop.orders")]),
    (
        "AzureBlobStorageSink",
        {"azblob.account.name": "a", "azblob.container.name": "c"},
        [path("wasbs", "a/c/topics/shop.orders")],
    ),
    ("HdfsSink", {"hdfs.url": "hdfs://nn:8020"}, [path("hdfs", "nn/topics/shop.orders")]),
    ("FileStreamSink", {"file": "/data/out.txt"}, [path("file", "data/out.txt")]),
    ("JdbcSink", PG, [table("postgres", "dw.shop.orders")]),
    (
        "JdbcSink",
        PG | {"table.name.format": "raw.k_${topic}"} | router(r"shop\.(.*)", "$1"),
        [table("postgres", "dw.raw.k_orders")],
    ),
    (
        "io.debezium.connector.jdbc.JdbcSink",
        {"connection.url": "jdbc:mariadb://db/dw"},
        [table("mysql", "dw.shop_orders")],
    ),
    ("IcebergSink", {"iceberg.tables": "a.b, a.c"}, [table("iceberg", n) for n in ("a.b", "a.c")]),
    # Java's "Hello World".hashCode() is -862545276.
    (
        "SnowflakeSink",
        SNOW | router(".*", "Hello World"),
        [table("snowflake", "DB.RAW.HELLO_WORLD_862545276")],
    ),
    (
        "SnowflakeSink",
        SNOW | {"snowflake.topic2table.map": "a:b, shop.*:T"},
        [table("snowflake", "DB.RAW.T")],
    ),
    ("SnowflakeStreamingSink", SNOW | router(".*", "a-b"), [table("snowflake", "DB.RAW.a-b")]),
    ("BigQuerySink", BQ | {"sanitizeTopics": "true"}, [table("bigquery", "p.raw.shop_orders")]),
    ("BigQuerySink", BQ | {"topic2TableMap": "shop.orders:o"}, [table("bigquery", "p.raw.o")]),
    ("BigQuerySink", BQ | router(r"(.*)\.(.*)", "$1:$2"), [table("bigquery", "p.shop.orders")]),
    ("ElasticsearchSink", {"connection.url": "http://u:hunter2@es"}, []),
]


def test_where_sinks_write(connect, kafka):
    for number, (kind, config, _) in enumerate(SINKS):
        usual = {"connector.class": f"{kind}Connector", "topics": "shop.orders"}
        connect.add(f"{number:02}", usual | config, active=["no_longer_read"])
    hops = list(kafka.hops())
    assert [list(hop.writes) for hop in hops] == [writes for *_, writes in SINKS]
    assert {hop.reads for hop in hops} == {(topic("shop.orders"),)}
    assert "hunter2" not in repr(hops)


def test_a_source_may_have_topics_or_debeziums_router(connect, kafka):
    cdc = {"connector.class": "io.debezium.connector.mysql.MySqlConnector", "transforms": "r"}
    cdc |= {"topic.prefix": "my", "table.include.list": "shard1.orders,shard2.orders"}
    cdc["transforms.r.type"] = "io.debezium.transforms.ByLogicalTableRouter"
    cdc |= {"transforms.r.topic.regex": r".*\d\.(.*)", "transforms.r.topic.replacement": "all.$1"}
    connect.add("cdc", cdc)
    mirror = {"connector.class": "MirrorSourceConnector", "topics": "shop.*"}
    connect.add("mirror", mirror, active=["east.shop.a"], kind="source")
    assert [(hop.reads, hop.writes) for hop in kafka.hops()] == [
        ((), (topic("all.orders"),)),
        ((), (topic("east.shop.a"),)),
    ]


def test_topics_come_from_the_workers_and_else_from_the_configuration(connect, kafka):
    connect.add("..", S3 | {"topics.regex": r"shop\..*"}, active=["old", "shop.a"])
    cdc = {"connector.class": "io.debezium.connector.postgresql.PostgresConnector"}
    cdc |= {"topic.prefix": "pg", "table.include.list": r"public\.a,public.b_.*"}
    connect.add("cdc", cdc | router(r"pg\.public\.(.*)", "$1"), active=["a", "b_1"])
    jdbc = {"connector.class": "io.confluent.connect.jdbc.JdbcSourceConnector"}
    connect.add("jdbc", jdbc | {"topic.prefix": "db-", "table.whitelist": "public.users"})

    def topics():
        return [[one.parts[0] for one in hop.reads or hop.writes] for hop in kafka.hops()]

    assert topics() == [["shop.a"], ["a", "b_1"], ["db-users"]]
    connect.tracking = False
    assert topics() == [[], ["a"], ["db-users"]]
    assert "topic.tracking.enable" in kafka.check().lacks[0]


def test_a_task_fails_and_is_restarted(connect, kafka):
    def pulses():
        return {p.part: (p.working, p.state, p.detail) for p in kafka.activity(utc_now())}

    connect.add("sink", S3 | {"topics": "a", "aws.secret.access.key": "hunter2"}, tasks=2)
    healthy = pulses()
    assert healthy == dict.fromkeys(["connector", "task 0", "task 1"], (True, "RUNNING", ""))
    trace = "a.Failure: hunter2 cannot write 'ann@example.com'\nCaused by: a.b.Bad: Ann Smith"
    connect.fail("sink", 1, trace)
    detail = "a.Failure: ***** cannot write 'aaa@aaaaaaa.aaa' (caused by Bad)"
    assert pulses() == healthy | {"task 1": (False, "FAILED", detail)}
    connect.restart("sink", 1)
    assert pulses() == healthy
    connect.pause("sink")
    assert set(pulses().values()) == {(False, "PAUSED", "")}
    connect.add("sink", S3 | {"topics": "a"}, tasks=0)
    assert pulses() == {"connector": (False, "RUNNING", "It has no tasks.")}


def test_an_odd_connector_costs_only_itself(connect, kafka):
    for name in "abc":
        connect.add(name, {"topics": "t", "topics.dir": None})
    connect.connectors["a"] = {}
    connect.connectors["b"]["info"] = None
    assert [hop.name for hop in kafka.hops()] == ["a", "b", "c"]
    seen = set()
    with pytest.raises(UnavailableError, match="gave 1 of its items"):
        seen.update(pulse.hop for pulse in kafka.activity(utc_now()))
    assert seen == {"b", "c"}
    connect.expands = False
    with pytest.raises(UnavailableError, match=r"2\.3 or later"):
        kafka.check()
