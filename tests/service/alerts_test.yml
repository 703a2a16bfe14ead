rule_files: [../../deploy/alerts.yml]
evaluation_interval: 1m
tests:
  - interval: 1m
    input_series:
      - series: streamkern_health{stream="freezer", health="silent"}
        values: _x9 1x20
      - series: streamkern_health{stream="hall", health="ok"}
        values: 1x30
    alert_rule_test:
      - { eval_time: 8m, alertname: SensorUnwell, exp_alerts: [] }
      - eval_time: 20m
        alertname: SensorUnwell
        exp_alerts:
          - exp_labels: { stream: freezer, health: silent }
            exp_annotations: { summary: freezer is silent }
  - interval: 1m
    input_series:
      - series: streamkern_smooth{stream="tank/draining/level"}
        values: 60-0.04x400
      - series: streamkern_smooth{stream="tank/slow/level"}
        values: 60-0.01x400
    alert_rule_test:
      - eval_time: 6h30m
        alertname: TankWillRunDry
        exp_alerts:
          - exp_labels: { stream: tank/draining/level }
            exp_annotations: { summary: tank/draining/level will be empty within a day }
