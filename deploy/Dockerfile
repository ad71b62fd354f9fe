# From the project's root: docker build -f deploy/Dockerfile -t classifier-monitor .
FROM python:3.13-slim AS build
# Optional dependencies, comma-separated: kafka, notify, worker
ARG EXTRAS=""
WORKDIR /source
COPY pyproject.toml README.md ./
COPY monitor monitor
RUN python -m venv /opt/monitor \
    && /opt/monitor/bin/pip install --no-cache-dir ".${EXTRAS:+[$EXTRAS]}"

FROM python:3.13-slim
RUN useradd --uid 10910 --user-group --no-log-init --create-home \
    --home-dir /var/lib/classifier-monitor monitor
COPY --from=build /opt/monitor /opt/monitor
COPY deploy/monitor.yaml /etc/classifier-monitor/monitor.yaml
ENV PATH=/opt/monitor/bin:$PATH PYTHONUNBUFFERED=1
# A number, so that Kubernetes can verify runAsNonRoot.
USER 10910:10910
WORKDIR /var/lib/classifier-monitor
VOLUME /var/lib/classifier-monitor
EXPOSE 10910
ENTRYPOINT ["monitor"]
CMD ["serve", "--config", "/etc/classifier-monitor/monitor.yaml"]
