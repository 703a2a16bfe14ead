groups:
  - name: streamkern
    rules:
      - alert: SensorUnwell
        expr: streamkern_health{health!="ok"}
        for: 5m
        annotations:
          summary: "{{ $labels.stream }} is {{ $labels.health }}"
      - alert: TankWillRunDry
        expr: predict_linear(streamkern_smooth{stream=~".*tank/.*/level"}[6h], 24 * 3600) < 0
        for: 30m
        annotations:
          summary: "{{ $labels.stream }} will be empty within a day"
