# In each test one node is in trouble, and another comes close but must not alert.
rule_files: [alerts.yml]
evaluation_interval: 30s

tests:
  - interval: 30s
    input_series:
      - {series: 'up{job="sluice",instance="a"}', values: '0x30'}
      - {series: 'up{job="sluice",instance="b"}', values: '1x30'}
    alert_rule_test:
      - alertname: SluiceDown
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: critical, job: sluice, instance: a}
            exp_annotations: {summary: "a cannot be scraped"}

  - interval: 30s
    input_series:
      - {series: 'sluice_ready{job="sluice",instance="a"}', values: '0x30'}
      - {series: 'sluice_ready{job="sluice",instance="b"}', values: '1x8 0 1x20'}
    alert_rule_test:
      - alertname: SluiceNotReady
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: critical, job: sluice, instance: a}
            exp_annotations: {summary: "a is joining, leaving or missing an owner for some keys"}

  - interval: 30s
    input_series:
      - {series: 'sluice_error_replies_total{job="sluice",instance="a",code="UNAVAILABLE"}', values: '0+5x30'}
      - {series: 'sluice_error_replies_total{job="sluice",instance="b",code="UNAVAILABLE"}', values: '0x17 900x12'}
    alert_rule_test:
      - alertname: SluiceUnavailableReplies
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: critical, job: sluice, instance: a, code: UNAVAILABLE}
            exp_annotations: {summary: "a cannot reach the owners of some keys"}

  - interval: 30s
    input_series:
      - {series: 'sluice_error_replies_total{job="sluice",instance="a",code="OOM"}', values: '0+5x30'}
      - {series: 'sluice_error_replies_total{job="sluice",instance="b",code="OOM"}', values: '7x30'}
    alert_rule_test:
      - alertname: SluiceRefusingKeys
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: critical, job: sluice, instance: a, code: OOM}
            exp_annotations: {summary: "a is at --maxmemory and refuses new keys"}

  - interval: 30s
    input_series:
      - {series: 'sluice_persist_ok{job="sluice",instance="a"}', values: '0x30'}
      - {series: 'sluice_persist_ok{job="sluice",instance="b"}', values: '1x30'}
    alert_rule_test:
      - alertname: SluiceCannotSave
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: critical, job: sluice, instance: a}
            exp_annotations: {summary: "a cannot write to its disk"}

  - interval: 30s
    input_series:
      - {series: 'sluice_connections_rejected_total{job="sluice",instance="a"}', values: '0+1x30'}
      - {series: 'sluice_connections_rejected_total{job="sluice",instance="b"}', values: '3x30'}
    alert_rule_test:
      - alertname: SluiceRefusingConnections
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: critical, job: sluice, instance: a}
            exp_annotations: {summary: "a is at --maxclients"}

  - interval: 30s
    input_series:
      - {series: 'sluice_memory_used_bytes{job="sluice",instance="a"}', values: '80x30'}
      - {series: 'sluice_memory_max_bytes{job="sluice",instance="a"}', values: '100x30'}
      - {series: 'sluice_memory_used_bytes{job="sluice",instance="b"}', values: '80x30'}
      - {series: 'sluice_memory_max_bytes{job="sluice",instance="b"}', values: '0x30'}
    alert_rule_test:
      - alertname: SluiceMemoryFilling
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, job: sluice, instance: a}
            exp_annotations: {summary: "a has used over 70% of --maxmemory"}

  - interval: 30s
    input_series:
      - {series: 'sluice_memory_headroom_bytes{job="sluice",instance="a"}', values: '-5x30'}
      - {series: 'sluice_memory_headroom_bytes{job="sluice",instance="b"}', values: '5x30'}
    alert_rule_test:
      - alertname: SluiceNoHeadroom
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, job: sluice, instance: a}
            exp_annotations: {summary: "a would run out of memory if another node were lost"}

  - interval: 30s
    input_series:
      - {series: 'sluice_cluster_members{job="sluice",instance="a"}', values: '1x30'}
      - {series: 'sluice_cluster_members_unreachable{job="sluice",instance="a"}', values: '0x30'}
      - {series: 'sluice_cluster_members{job="sluice",instance="b"}', values: '2x30'}
      - {series: 'sluice_cluster_members_unreachable{job="sluice",instance="b"}', values: '0x30'}
    alert_rule_test:
      - alertname: SluiceMembersMissing
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, job: sluice, instance: a}
            exp_annotations: {summary: "a is cut off from nodes that are running"}

  - interval: 30s
    input_series:
      - {series: 'sluice_shards_without_standby{job="sluice",instance="a"}', values: '9x30'}
      - {series: 'sluice_cluster_members{job="sluice",instance="a"}', values: '3x30'}
      - {series: 'sluice_shards_without_standby{job="sluice",instance="b"}', values: '1024x30'}
      - {series: 'sluice_cluster_members{job="sluice",instance="b"}', values: '1x30'}
    alert_rule_test:
      - alertname: SluiceNoStandby
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, job: sluice, instance: a}
            exp_annotations: {summary: "a has counts that no other node has a copy of"}

  - interval: 30s
    input_series:
      - {series: 'sluice_standby_lag_seconds{job="sluice",instance="a"}', values: '9x30'}
      - {series: 'sluice_standby_lag_seconds{job="sluice",instance="b"}', values: '0.1x30'}
    alert_rule_test:
      - alertname: SluiceStandbyLagging
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, job: sluice, instance: a}
            exp_annotations: {summary: "The standbys of a are over 5 seconds behind"}

  - interval: 30s
    input_series:
      - {series: 'sluice_region_lag_seconds{job="sluice",instance="a",region="eu"}', values: '0x30'}
      - {series: 'sluice_region_up{job="sluice",instance="a",region="eu"}', values: '0x30'}
      - {series: 'sluice_region_lag_seconds{job="sluice",instance="a",region="ap"}', values: '0.2x30'}
      - {series: 'sluice_region_up{job="sluice",instance="a",region="ap"}', values: '1x30'}
    alert_rule_test:
      - alertname: SluiceRegionLagging
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, job: sluice, instance: a, region: eu}
            exp_annotations: {summary: "Region eu is not hearing from a"}

  - interval: 30s
    input_series:
      - {series: 'sluice_policy_ok{job="sluice",instance="a"}', values: '0x30'}
      - {series: 'sluice_policy_ok{job="sluice",instance="b"}', values: '1x30'}
    alert_rule_test:
      - alertname: SluicePolicyRefused
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, job: sluice, instance: a}
            exp_annotations: {summary: "a has a bad policy file, and keeps its last good rules"}

  - interval: 30s
    input_series:
      - {series: 'sluice_policy_info{job="sluice",instance="a",hash="x"}', values: '1x30'}
      - {series: 'sluice_policy_info{job="sluice",instance="b",hash="y"}', values: '1x30'}
      - {series: 'sluice_policy_info{job="sluice-eu",instance="c",hash="x"}', values: '1x30'}
      - {series: 'sluice_policy_info{job="sluice-eu",instance="d",hash="x"}', values: '1x30'}
    alert_rule_test:
      - alertname: SluicePoliciesDiffer
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, job: sluice}
            exp_annotations: {summary: "The nodes of sluice run different policies"}

  - interval: 30s
    input_series:
      - {series: 'sluice_command_errors_total{job="sluice",instance="a",command="eval"}', values: '0+50x30'}
      - {series: 'sluice_commands_total{job="sluice",instance="a",command="eval"}', values: '0+1000x30'}
      - {series: 'sluice_command_errors_total{job="sluice",instance="b",command="eval"}', values: '0+5x30'}
      - {series: 'sluice_commands_total{job="sluice",instance="b",command="eval"}', values: '0+1000x30'}
    alert_rule_test:
      - alertname: SluiceErrors
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, job: sluice, instance: a}
            exp_annotations: {summary: "Over 1% of the commands at a fail"}

  - interval: 30s
    input_series:
      - {series: 'sluice_command_duration_seconds_bucket{job="sluice",instance="a",le="0.01"}', values: '0+90x30'}
      - {series: 'sluice_command_duration_seconds_bucket{job="sluice",instance="a",le="0.1"}', values: '0+100x30'}
      - {series: 'sluice_command_duration_seconds_bucket{job="sluice",instance="a",le="+Inf"}', values: '0+100x30'}
      - {series: 'sluice_command_duration_seconds_bucket{job="sluice",instance="b",le="0.01"}', values: '0+100x30'}
      - {series: 'sluice_command_duration_seconds_bucket{job="sluice",instance="b",le="0.1"}', values: '0+100x30'}
      - {series: 'sluice_command_duration_seconds_bucket{job="sluice",instance="b",le="+Inf"}', values: '0+100x30'}
    alert_rule_test:
      - alertname: SluiceSlow
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, job: sluice, instance: a}
            exp_annotations: {summary: "The 99th percentile at a is over 10 ms"}
