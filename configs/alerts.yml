# Prometheus alert rules for headgate and headgate-agent. List this file under rule_files.
groups:
  - name: headgate
    rules:
      - alert: HeadgateNicLoss
        expr: increase(headgate_input_missed_packets_total[5m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} lost frames in the NIC of input {{ $labels.input }}"
          description: The receiving lcores fall behind. See their load in headgatectl status.

      - alert: HeadgateInputLoss
        expr: increase(headgate_dropped_packets_total{reason!~"rule|loop|duplicate|foreign|bad_control"}[5m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} lost frames for all its sensors: {{ $labels.reason }}"
          description: docs/metrics.md gives the cure for each reason.

      - alert: HeadgateGroupLoss
        expr: increase(headgate_group_dropped_packets_total{reason!~"rule|shunted|retired"}[5m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} lost frames for group {{ $labels.group }}: {{ $labels.reason }}"
          description: headgatectl status shows which sensor falls behind.

      - alert: HeadgateWireLoss
        expr: increase(headgate_sensor_lost_packets_total[5m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "Frames from {{ $labels.instance }} did not reach sensor {{ $labels.sensor }}"
          description: For an agent, check that it runs, its NIC, and the switch between them. For a tap or a ring, check its reader.

      - alert: HeadgateAgentLoss
        expr: increase(headgate_sensor_agent_lost_packets_total[5m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "Agent {{ $labels.sensor }} of {{ $labels.instance }} lost frames that had reached it"
          description: headgatectl status on the agent's host shows which sensor falls behind.

      - alert: HeadgateSensorDown
        expr: headgate_sensor_down == 1
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "Sensor {{ $labels.sensor }} of {{ $labels.instance }} is down"
          description: The rest of group {{ $labels.group }} carries its share.

      - alert: HeadgateGroupDown
        expr: min without (sensor, kind) (headgate_sensor_down) == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "Every sensor in group {{ $labels.group }} of {{ $labels.instance }} is down"
          description: Nothing is known to read this group's traffic.

      - alert: HeadgateInputSilent
        expr: rate(headgate_input_received_packets_total[2m]) == 0
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: "Input {{ $labels.input }} of {{ $labels.instance }} is silent"
          description: Check the link, and the switch's mirror session.

      - alert: HeadgateGone
        expr: up == 0 and on (job, instance) last_over_time(headgate_build_info[1d])
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer"
          description: If headgate has stopped, every sensor behind it is blind.
