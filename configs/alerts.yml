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
          description: The man page headgate-metrics(7) explains each reason.

      - alert: HeadgateGroupLoss
        expr: increase(headgate_group_dropped_packets_total{reason!~"rule|shunted|joined|retired"}[5m]) > 0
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

      - alert: HeadgateInputOutage
        expr: increase(headgate_input_outages_total[5m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "Input {{ $labels.input }} of {{ $labels.instance }} lost its link or its promiscuous mode"
          description: The frames of that time are missing, and no counter has them. The log says when it was.

      - alert: HeadgateInputSilent
        expr: rate(headgate_input_received_packets_total[2m]) == 0
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: "Input {{ $labels.input }} of {{ $labels.instance }} is silent"
          description: Check the link, and the switch's mirror session.

      - alert: HeadgateFramesStranded
        expr: headgate_sensor_stranded_packets > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Frames wait for the reader of sensor {{ $labels.sensor }} of {{ $labels.instance }}"
          description: Start the reader, or they will never be read.

      - alert: HeadgateReaderStopped
        expr: headgate_stopped_readers > 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "A reader of {{ $labels.instance }} is stopped"
          description: headgatectl status names the process. Continue it or kill it.

      - alert: HeadgateDpdkLocked
        expr: headgate_dpdk_locked == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "A reader of {{ $labels.instance }} holds one of DPDK's shared locks"
          description: No other reader can start meanwhile. See headgatectl status.

      - alert: HeadgateStateNotSaved
        expr: headgate_state_failing == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot save its drains and shunts"
          description: A restart would forget them. headgatectl status gives the cause.

      - alert: HeadgateHistoryFailing
        expr: headgate_history_failing == 1
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot write its history"
          description: headgatectl status gives the cause.

      - alert: HeadgateHistorySkipping
        expr: increase(headgate_history_skipped_total[5m]) > 0
        labels: {severity: info}
        annotations:
          summary: "The history of {{ $labels.instance }} is incomplete"
          description: More connections lose frames or meet a log rule than it can record, or its disk is slow.

      - alert: HeadgateReloadFailed
        expr: increase(headgate_reloads_failed_total[5m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} refused a reload"
          description: The old rules and sensors are still in force. The log gives the cause.

      - alert: HeadgateTableFull
        expr: increase(headgate_flows_untracked_packets_total[5m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "The connection table of {{ $labels.instance }} is full"
          description: Some connections may change sensors, and are not shunted. Raise flows.

      - alert: HeadgateShuntsNearlyFull
        expr: headgate_shunts_active > 0.9 * headgate_shunts_capacity
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} will soon refuse new shunts"
          description: Give shunts a shorter time, or use a shunt rule.

      - alert: HeadgateOutOfOrder
        expr: rate(headgate_order_gave_up_total[5m]) > 0.01 * rate(headgate_received_packets_total[5m])
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} often waits in vain for frames from another input"
          description: One leg of the tap is dead or loses frames.

      - alert: HeadgateGone
        expr: up == 0 and on (job, instance) last_over_time(headgate_build_info[1d])
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer"
          description: If headgate has stopped, every sensor behind it is blind.
