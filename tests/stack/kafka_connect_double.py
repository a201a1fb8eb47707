"""Kafka Connect's REST API, after `ConnectorsResource` and `ConnectorStateInfo` in Apache Kafka."""

from stack.double import SECRET, Double, basic

TRACE = (
    "org.apache.kafka.connect.errors.ConnectException: Exiting WorkerSinkTask due to "
    "unrecoverable exception.\n"
    "\tat org.apache.kafka.connect.runtime.WorkerSinkTask.deliverMessages(WorkerSinkTask.java:1)\n"
    "Caused by: java.net.SocketTimeoutException: Read timed out\n"
)
WORKER = "worker-1:8083"


class KafkaConnectDouble(Double):
    """Open to all, as Connect is by default, unless `users` is set."""

    routes = {"GET /": "_root", "GET /connectors": "_list", "GET /connectors/*/topics": "_topics"}

    def __init__(self, users=()):
        self.users, self.connectors, self.active = users, {}, {}
        self.tracking = self.expands = True
        super().__init__()

    def add(self, name, config, tasks=1, active=(), kind=None):
        kind = kind or ("sink" if {"topics", "topics.regex"} & set(config) else "source")
        running = {"state": "RUNNING", "worker_id": WORKER}
        self.active[name] = list(active)
        self.connectors[name] = {
            "info": {
                "name": name,
                "config": {"name": name, **config},
                "tasks": [{"connector": name, "task": task} for task in range(tasks)],
                "type": kind,
            },
            "status": {
                "name": name,
                "connector": dict(running),
                "tasks": [{"id": task, **running} for task in range(tasks)],
                "type": kind,
            },
        }

    def fail(self, name, task=0, trace=TRACE):
        self.connectors[name]["status"]["tasks"][task].update(state="FAILED", trace=trace)

    def restart(self, name, task=0):
        running = {"id": task, "state": "RUNNING", "worker_id": WORKER}
        self.connectors[name]["status"]["tasks"][task] = running

    def pause(self, name):
        status = self.connectors[name]["status"]
        for part in (status["connector"], *status["tasks"]):
            part["state"] = "PAUSED"

    def refusal(self, request):
        given = request.headers["Authorization"]
        if self.users and given not in [basic(user, SECRET) for user in self.users]:
            return 401, b"User cannot access the resource."
        return None

    def _root(self, request):
        return 200, {"version": "4.1.0", "commit": "13f70256db3c994c", "kafka_cluster_id": "abc"}

    def _list(self, request):
        if not (self.expands and (parts := request.query.get("expand"))):
            return 200, list(self.connectors)
        return 200, {
            name: {part: connector[part] for part in parts if part in connector}
            for name, connector in self.connectors.items()
        }

    def _topics(self, request, name):
        if not self.tracking or request.headers["Authorization"] == basic("weak", SECRET):
            return 403, {"error_code": 403, "message": "Topic tracking is disabled."}
        return 200, {name: {"topics": self.active.get(name, [])}}
