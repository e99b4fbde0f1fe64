# promtool test rules examples/prometheus/rules.test.yml
# In each case the series are healthy for ten minutes, and then the fault begins.
rule_files: [rules.yml]
evaluation_interval: 30s
tests:
  - name: outages
    interval: 30s
    input_series:
      - { series: 'up{job="steerq"}', values: 1x20 0x10 }
      - { series: 'steerq_redis_up{instance="a"}', values: 1x20 0x10 }
      - { series: 'steerq_workers', values: 2x20 0x10 }
    alert_rule_test:
      - { alertname: SteerqDown, eval_time: 10m, exp_alerts: [] }
      - alertname: SteerqDown
        eval_time: 13m
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations: { summary: 'No steerq process can be scraped.' }
      - { alertname: SteerqRedisUnreachable, eval_time: 10m, exp_alerts: [] }
      - alertname: SteerqRedisUnreachable
        eval_time: 13m
        exp_alerts:
          - exp_labels: { severity: critical, instance: a }
            exp_annotations: { summary: 'a gets no answer from Redis.' }
      - { alertname: SteerqNoWorkers, eval_time: 10m, exp_alerts: [] }
      - alertname: SteerqNoWorkers
        eval_time: 13m
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations: { summary: 'No worker is alive, so messages only wait.' }

  - name: overload
    interval: 30s
    input_series:
      - { series: 'steerq_backlog_oldest_seconds', values: 0x20 30+30x60 }
      - { series: 'steerq_runs_active{instance="worker"}', values: 1x20 9x60 }
      - { series: 'steerq_runs_capacity{instance="worker"}', values: 10x80 }
      - { series: 'steerq_busy_seconds_total{instance="worker"}', values: 0+6x80 }
      - { series: 'steerq_runs_active{instance="api"}', values: 0x80 }
      - { series: 'steerq_runs_capacity{instance="api"}', values: 0x80 }
      - { series: 'steerq_busy_seconds_total{instance="api"}', values: 0+15x80 }
      - { series: 'steerq_accept_seconds_bucket{le="0.25"}', values: 0+10x20 200x60 }
      - { series: 'steerq_accept_seconds_bucket{le="1"}', values: 0+10x80 }
      - { series: 'steerq_accept_seconds_bucket{le="+Inf"}', values: 0+10x80 }
    alert_rule_test:
      - { alertname: SteerqBacklog, eval_time: 10m, exp_alerts: [] }
      - alertname: SteerqBacklog
        eval_time: 14m
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations: { summary: 'Sessions are waiting for a worker.' }
      - { alertname: SteerqWorkersNearlyFull, eval_time: 10m, exp_alerts: [] }
      - alertname: SteerqWorkersNearlyFull
        eval_time: 25m
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations: { summary: 'The workers are over 80% full.' }
      - { alertname: SteerqSlowAccept, eval_time: 10m, exp_alerts: [] }
      - alertname: SteerqSlowAccept
        eval_time: 25m
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations: { summary: 'Over 1% of messages take more than 250 ms to store.' }
    promql_expr_test:
      - { expr: 'round(100 * steerq:worker_load)', eval_time: 10m, exp_samples: [{ value: 20 }] }
      - { expr: 'round(100 * steerq:worker_load)', eval_time: 15m, exp_samples: [{ value: 90 }] }

  - name: failures
    interval: 30s
    input_series:
      - { series: 'steerq_requests_refused_total{code="unavailable"}', values: 0x20 1+1x60 }
      - { series: 'steerq_requests_refused_total{code="queue-full"}', values: 0x20 1+1x60 }
      - { series: 'steerq_runs_total{agent="default",outcome="completed"}', values: 0+10x80 }
      - { series: 'steerq_runs_total{agent="default",outcome="failed"}', values: 0x20 1+1x60 }
      - { series: 'steerq_run_resumes_total{cause="crash"}', values: 0x20 1x10 }
    alert_rule_test:
      - { alertname: SteerqRequestsFailing, eval_time: 10m, exp_alerts: [] }
      - alertname: SteerqRequestsFailing
        eval_time: 17m
        exp_alerts:
          - exp_labels: { severity: critical, code: unavailable }
            exp_annotations: { summary: 'Requests keep failing as "unavailable".' }
      - { alertname: SteerqMessagesRefused, eval_time: 10m, exp_alerts: [] }
      - alertname: SteerqMessagesRefused
        eval_time: 30m
        exp_alerts:
          - exp_labels: { severity: warning, code: queue-full }
            exp_annotations: { summary: 'Messages keep being refused as "queue-full".' }
      - { alertname: SteerqRunsFailing, eval_time: 10m, exp_alerts: [] }
      - alertname: SteerqRunsFailing
        eval_time: 30m
        exp_alerts:
          - exp_labels: { severity: critical, agent: default }
            exp_annotations: { summary: 'Over 5% of the runs of the agent "default" fail.' }
      - { alertname: SteerqTakeOvers, eval_time: 10m, exp_alerts: [] }
      - alertname: SteerqTakeOvers
        eval_time: 12m
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations: { summary: 'Runs were taken over from a lost worker.' }

  - name: deliveries
    interval: 30s
    input_series:
      - { series: 'steerq_undelivered_sessions', values: 1x80 }
      - { series: 'steerq_deliveries_total{outlet="slack",outcome="delivered"}', values: 0+1x20 20x60 }
      - { series: 'steerq_deliveries_total{outlet="slack",outcome="failed"}', values: 0x20 1x60 }
    alert_rule_test:
      - { alertname: SteerqDeliveriesFailing, eval_time: 10m, exp_alerts: [] }
      - alertname: SteerqDeliveriesFailing
        eval_time: 12m
        exp_alerts:
          - exp_labels: { severity: warning, outlet: slack }
            exp_annotations: { summary: 'Replies through "slack" were given up.' }
      - { alertname: SteerqDeliveriesStuck, eval_time: 10m, exp_alerts: [] }
      - alertname: SteerqDeliveriesStuck
        eval_time: 22m
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations: { summary: 'Replies are waiting, and none is being delivered.' }
