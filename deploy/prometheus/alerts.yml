# docs/monitoring.md says what to do about each. Test with: promtool test rules alerts_test.yml
groups:
  - name: sluice
    rules:
      - alert: SluiceDown
        expr: up{job=~"sluice.*"} == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped"

      - alert: SluiceNotReady
        expr: sluice_ready == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} is joining, leaving or missing an owner for some keys"

      - alert: SluiceUnavailableReplies
        expr: rate(sluice_error_replies_total{code="UNAVAILABLE"}[1m]) > 0
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot reach the owners of some keys"

      - alert: SluiceRefusingKeys
        expr: rate(sluice_error_replies_total{code="OOM"}[2m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} is at --maxmemory and refuses new keys"

      - alert: SluiceCannotSave
        expr: sluice_persist_ok == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot write to its disk"

      - alert: SluiceRefusingConnections
        expr: rate(sluice_connections_rejected_total[2m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} is at --maxclients"

      - alert: SluiceMemoryFilling
        expr: sluice_memory_used_bytes / (sluice_memory_max_bytes > 0) > 0.7
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has used over 70% of --maxmemory"

      - alert: SluiceNoHeadroom
        expr: sluice_memory_headroom_bytes < 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} would run out of memory if another node were lost"

      - alert: SluiceMembersMissing
        expr: >-
          sluice_cluster_members - sluice_cluster_members_unreachable
          < on (job) group_left count by (job) (sluice_cluster_members)
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is cut off from nodes that are running"

      - alert: SluiceNoStandby
        expr: sluice_shards_without_standby > 0 and sluice_cluster_members > 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has counts that no other node has a copy of"

      - alert: SluiceStandbyLagging
        expr: sluice_standby_lag_seconds > 5
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "The standbys of {{ $labels.instance }} are over 5 seconds behind"

      - alert: SluiceRegionLagging
        expr: sluice_region_lag_seconds > 10 or sluice_region_up == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "Region {{ $labels.region }} is not hearing from {{ $labels.instance }}"

      - alert: SluicePolicyRefused
        expr: sluice_policy_ok == 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has a bad policy file, and keeps its last good rules"

      - alert: SluicePoliciesDiffer
        expr: count by (job) (count by (job, hash) (sluice_policy_info)) > 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The nodes of {{ $labels.job }} run different policies"

      - alert: SluiceErrors
        expr: >-
          sum by (job, instance) (rate(sluice_command_errors_total[5m]))
          / sum by (job, instance) (rate(sluice_commands_total[5m])) > 0.01
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Over 1% of the commands at {{ $labels.instance }} fail"

      - alert: SluiceSlow
        expr: histogram_quantile(0.99, sum by (job, instance, le) (rate(sluice_command_duration_seconds_bucket[5m]))) > 0.01
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The 99th percentile at {{ $labels.instance }} is over 10 ms"
