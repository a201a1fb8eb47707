"""The registry of orchestrators, ingestion and BI systems, by a connection's type."""

from pkgutil import resolve_name

from trueup.core.connection_settings import ConnectionSettings
from trueup.core.interfaces import ExternalSystem, Orchestrator

# By the connection's type. Each class is made from the connection's name and its settings.
_CLASSES = {
    "airflow": "airflow.orchestrator:Airflow",
    "prefect": "prefect.orchestrator:Prefect",
    "dagster": "dagster.orchestrator:Dagster",
    "dbt_cloud": "dbt_cloud.orchestrator:DbtCloud",
    "kafka_connect": "kafka_connect:KafkaConnect",
    "fivetran": "fivetran:Fivetran",
    "hightouch": "hightouch:Hightouch",
    "superset": "superset:Superset",
    "tableau": "tableau:Tableau",
}


def open_external_system(name: str, settings: ConnectionSettings) -> ExternalSystem:
    """Connects at the first call."""
    opened: ExternalSystem = resolve_name(f"{__package__}.{_CLASSES[settings.type]}")(
        name, settings
    )
    return opened


def open_orchestrator(name: str, settings: ConnectionSettings) -> Orchestrator:
    opened = open_external_system(name, settings)
    assert isinstance(opened, Orchestrator)
    return opened
