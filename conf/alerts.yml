# Prometheus alert rules for retryd. Tune the thresholds to your traffic.
groups:
  - name: retryd
    rules:
      - alert: RetrydBreakerOpen
        expr: retryd_breaker_state == 1 or (retryd_breaker_state == 2 and changes(retryd_breaker_state[2m]) > 0)
        for: 2m
        annotations:
          summary: "The breaker of {{ $labels.upstream }}{{ with $labels.scope }} ({{ . }}){{ end }} has not closed for two minutes."
      - alert: RetrydRequestsFailing
        expr: >
          sum by (instance, upstream) (rate(retryd_requests_total{outcome=~"failed|rejected"}[5m]))
          / sum by (instance, upstream) (rate(retryd_requests_total[5m])) > 0.05
        for: 5m
        annotations:
          summary: "Over 5% of requests to {{ $labels.upstream }} fail despite retries."
      - alert: RetrydHidingTrouble
        expr: >
          sum by (instance, upstream) (rate(retryd_requests_total{outcome="recovered"}[10m]))
          / sum by (instance, upstream) (rate(retryd_requests_total[10m])) > 0.1
        for: 15m
        annotations:
          summary: "Over 10% of requests to {{ $labels.upstream }} succeed only after a retry."
      - alert: RetrydBudgetSpent
        expr: rate(retryd_give_ups_total{reason="budget"}[5m]) > 0
        for: 5m
        annotations:
          summary: "Retries are being refused for lack of budget."
      - alert: RetrydNearABound
        expr: retryd_bound_used{bound!~"upstreams|stale"} / retryd_bound_limit > 0.8
        for: 2m
        annotations:
          summary: "retryd uses over 80% of its bound on {{ $labels.bound }}."
      - alert: RetrydRefusingWork
        expr: rate(retryd_bound_refusals_total[5m]) > 0
        annotations:
          summary: "retryd turns requests away at its bound on {{ $labels.bound }}."
      - alert: RetrydShortOfDescriptors
        expr: process_open_fds / process_max_fds > 0.8 and on (instance) retryd_client_connections
        for: 2m
        annotations:
          summary: "retryd uses over 80% of its file descriptors."
