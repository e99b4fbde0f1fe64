# Alerts for one steerq deployment. docs/operations.md says what to do about each.
# They assume that every process is scraped, in a job named "steerq".
groups:
  - name: steerq
    rules:
      # The metric to autoscale workers on: their utilization of run capacity or of CPU, from 0 to 1.
      - record: steerq:worker_load
        expr: |
          avg(
            (steerq_runs_active / (steerq_runs_capacity > 0) > rate(steerq_busy_seconds_total[2m]))
            or (rate(steerq_busy_seconds_total[2m]) and steerq_runs_capacity > 0)
          )

      - alert: SteerqDown
        expr: absent(up{job="steerq"} == 1)
        for: 1m
        labels: { severity: critical }
        annotations: { summary: No steerq process can be scraped. }

      - alert: SteerqRedisUnreachable
        expr: steerq_redis_up == 0
        for: 1m
        labels: { severity: critical }
        annotations: { summary: '{{ $labels.instance }} gets no answer from Redis.' }

      - alert: SteerqNoWorkers
        expr: max(steerq_workers) == 0
        for: 1m
        labels: { severity: critical }
        annotations: { summary: 'No worker is alive, so messages only wait.' }

      - alert: SteerqBacklog
        expr: max(steerq_backlog_oldest_seconds) > 10
        for: 2m
        labels: { severity: critical }
        annotations: { summary: Sessions are waiting for a worker. }

      - alert: SteerqWorkersNearlyFull
        expr: steerq:worker_load > 0.8
        for: 10m
        labels: { severity: warning }
        annotations: { summary: The workers are over 80% full. }

      - alert: SteerqRequestsFailing
        expr: sum by (code) (rate(steerq_requests_refused_total{code=~"unavailable|internal"}[2m])) > 0
        for: 5m
        labels: { severity: critical }
        annotations: { summary: 'Requests keep failing as "{{ $labels.code }}".' }

      - alert: SteerqMessagesRefused
        expr: sum by (code) (rate(steerq_requests_refused_total{code=~"queue-full|rate-limited"}[5m])) > 0
        for: 15m
        labels: { severity: warning }
        annotations: { summary: 'Messages keep being refused as "{{ $labels.code }}".' }

      - alert: SteerqSlowAccept
        expr: histogram_quantile(0.99, sum by (le) (rate(steerq_accept_seconds_bucket[5m]))) > 0.25
        for: 10m
        labels: { severity: warning }
        annotations: { summary: Over 1% of messages take more than 250 ms to store. }

      - alert: SteerqRunsFailing
        expr: |
          sum by (agent) (rate(steerq_runs_total{outcome="failed"}[5m]))
            / sum by (agent) (rate(steerq_runs_total[5m])) > 0.05
        for: 10m
        labels: { severity: critical }
        annotations: { summary: 'Over 5% of the runs of the agent "{{ $labels.agent }}" fail.' }

      - alert: SteerqTakeOvers
        expr: sum(increase(steerq_run_resumes_total{cause="crash"}[15m])) > 0
        labels: { severity: warning }
        annotations: { summary: Runs were taken over from a lost worker. }

      - alert: SteerqDeliveriesFailing
        expr: sum by (outlet) (increase(steerq_deliveries_total{outcome="failed"}[15m])) > 0
        labels: { severity: warning }
        annotations: { summary: 'Replies through "{{ $labels.outlet }}" were given up.' }

      - alert: SteerqDeliveriesStuck
        expr: |
          max(steerq_undelivered_sessions) > 0
            unless sum(rate(steerq_deliveries_total{outcome="delivered"}[5m])) > 0
        for: 5m
        labels: { severity: critical }
        annotations: { summary: 'Replies are waiting, and none is being delivered.' }
