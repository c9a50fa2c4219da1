# Scrape each corpus's workers as one job. docs/operations.md says what to do about each alert.
groups:
  - name: streamtfidf
    rules:
      - alert: StreamtfidfNoWorkers
        expr: max by (job) (max_over_time(streamtfidf_ready[1d])) unless max by (job) (streamtfidf_ready)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "No worker of {{ $labels.job }} can be scraped"

      - alert: StreamtfidfNotReady
        expr: streamtfidf_ready == 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} is replaying, or cannot use Kafka or Redis"

      - alert: StreamtfidfUnpublishedBatch
        expr: streamtfidf_oldest_unpublished_seconds > 120
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has counted a batch and cannot publish it"

      - alert: StreamtfidfInputLost
        # The second part sees a loss that a worker found before it was first scraped.
        expr: >-
          increase(streamtfidf_lost_offsets_total[1h]) > 0
          or (streamtfidf_lost_offsets_total > 0 unless streamtfidf_lost_offsets_total offset 1h)
        labels: {severity: critical}
        annotations:
          summary: "Retention deleted input before {{ $labels.instance }} read it"

      - alert: StreamtfidfFallingBehind
        expr: >-
          sum by (job) (streamtfidf_lag_records) > 10000
          and sum by (job) (deriv(streamtfidf_lag_records[10m])) >= 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }} is {{ $value | humanize }} records behind, and not catching up"

      - alert: StreamtfidfDeadLetters
        expr: >-
          sum by (job, reason) (rate(streamtfidf_dead_letters_total[10m]))
          / on (job) group_left sum by (job) (rate(streamtfidf_records_total[10m])) > 0.01
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the records are refused as {{ $labels.reason }}"

      - alert: StreamtfidfRecoveringOften
        expr: increase(streamtfidf_recoveries_total[15m]) > 10
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps rebalancing or recovering from errors"
