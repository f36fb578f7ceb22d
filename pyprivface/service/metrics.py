"""Prometheus metrics. Every label comes from a fixed list, so none can hold a name or a token."""

import os

from prometheus_client import CollectorRegistry, Counter, Histogram, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.multiprocess import MultiProcessCollector
from prometheus_client.registry import Collector

SHARED_FOLDER = "PROMETHEUS_MULTIPROC_DIR"  # through which the workers of one machine add up their counts
_BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5)


class Metrics:
    def __init__(self) -> None:
        self._own = own = CollectorRegistry()
        self._requests = Counter("pyprivface_requests", "Answers", ["call", "status"], registry=own)
        self._seconds = Histogram(
            "pyprivface_request_seconds", "Time to answer", ["call"], buckets=_BUCKETS, registry=own
        )
        self._attempts = Counter("pyprivface_attempts", "Faces compared", ["call", "outcome"], registry=own)

    def answered(self, call: str, status: int, seconds: float) -> None:
        self._requests.labels(call, status).inc()
        self._seconds.labels(call).observe(seconds)

    def compared(self, call: str, accepted: bool) -> None:
        self._attempts.labels(call, "accepted" if accepted else "refused").inc()

    def text(self, people: int) -> bytes:
        registry = CollectorRegistry()
        registry.register(_People(people))
        if SHARED_FOLDER in os.environ:
            MultiProcessCollector(registry)
        else:
            registry.register(self._own)
        return generate_latest(registry)


class _People(Collector):
    def __init__(self, count: int) -> None:
        self._count = count

    def collect(self) -> list[GaugeMetricFamily]:
        return [GaugeMetricFamily("pyprivface_people", "People enrolled", self._count)]
