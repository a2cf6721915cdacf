"""Prometheus metrics. Those of jobs are read from the database, so they cover every worker."""

from collections.abc import Iterator

from prometheus_client import CollectorRegistry, Histogram, ProcessCollector, generate_latest
from prometheus_client.core import GaugeMetricFamily, Metric

from app.db.database import Database
from app.errors import DatabaseAwayError
from app.jobs.fleet import current_load, jobs_by_status

_BUCKETS_S = (0.005, 0.025, 0.1, 0.25, 0.5, 1, 2.5, 10, 60)


class Metrics:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._registry = CollectorRegistry()
        self._requests = Histogram(
            "traincast_http_request_duration_seconds",
            "Time to answer a request, long polls included",
            ["method", "route", "status"],
            buckets=_BUCKETS_S,
            registry=self._registry,
        )
        ProcessCollector(registry=self._registry)
        self._registry.register(self)

    def observe(self, method: str, route: str, status: int, elapsed_s: float) -> None:
        self._requests.labels(method, route, status).observe(elapsed_s)

    def exposition(self) -> bytes:
        return generate_latest(self._registry)

    def collect(self) -> Iterator[Metric]:
        try:
            load, counts = current_load(self._database), jobs_by_status(self._database)
        except DatabaseAwayError:
            load, counts = None, {}
        yield GaugeMetricFamily("traincast_database_up", "Whether the database answers", load is not None)
        if load is None:
            return
        yield GaugeMetricFamily("traincast_workers", "Workers that are alive", load.workers)
        yield GaugeMetricFamily("traincast_slots", "Slots of those workers", load.slots)
        yield GaugeMetricFamily("traincast_busy_slots", "Jobs that hold a slot", load.running)
        yield GaugeMetricFamily("traincast_next_job_age_seconds", "Age of the head of the queue", load.next_job_age_s)
        stored = GaugeMetricFamily("traincast_jobs", "Stored jobs, members of batches included", labels=["status"])
        for status, count in counts.items():
            stored.add_metric([status], count)
        yield stored
