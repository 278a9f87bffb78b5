"""`--metrics-port`: OpenTelemetry's metric of MCP operations, for Prometheus to scrape."""

from ..logs import log
from ..pipeline import telemetry
from ..pipeline.calls import Call, Outcome

# The buckets that OpenTelemetry's conventions for MCP advise.
_SECONDS = (0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 30, 60, 120, 300)


class Metrics:
    """Measures each call of this process. Raises ValueError without the `metrics` extra."""

    def __init__(self, service: str, version: str) -> None:
        try:
            from opentelemetry.exporter.prometheus import PrometheusMetricReader
            from opentelemetry.sdk.metrics import MeterProvider
            from opentelemetry.sdk.resources import Resource
        except ModuleNotFoundError:
            raise ValueError("--metrics-port needs the `metrics` extra of actionspec") from None
        # A provider of our own leaves the global one to the user's code.
        resource = Resource.create({"service.name": service, "service.version": version})
        self._provider = MeterProvider([PrometheusMetricReader()], resource)
        self._durations = self._provider.get_meter("actionspec").create_histogram(
            "mcp.server.operation.duration",
            unit="s",
            description="How long each call took, by its action and its outcome.",
            explicit_bucket_boundaries_advisory=_SECONDS,
        )
        telemetry.on_call_end.append(self._record)

    def serve(self, host: str, port: int) -> None:
        """Answer scrapes from a thread, so that a busy event loop can still be seen."""
        from prometheus_client import start_http_server

        try:
            listener, _ = start_http_server(port, host)
        except OSError as error:
            raise OSError(f"cannot serve metrics on {host}:{port}: {error.strerror}") from None
        name = f"[{host}]" if ":" in host else host
        log.info("metrics are at http://%s:%d/metrics", name, listener.server_port)

    def _record(self, call: Call, outcome: Outcome | None, seconds: float) -> None:
        attributes = telemetry.operation_attributes(call, outcome)
        # A client states its revision, and could state any number of them.
        attributes.pop("mcp.protocol.version", None)
        self._durations.record(seconds, attributes | {"actionspec.action": call.action})
