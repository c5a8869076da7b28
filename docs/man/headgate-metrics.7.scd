headgate-metrics(7)

# NAME

headgate-metrics - headgate's counters, and the reasons for which it drops a frame

# DESCRIPTION

headgate keeps its counters in one _ledger_, in which every frame is either delivered or counted under a reason. People read it with
*headgatectl status*, scripts with *headgatectl stats --json*, and monitoring through Prometheus or DPDK's telemetry. The counters
start at 0 with the process. When no frame is on its way between lcores, this holds exactly for every group:

	received = dropped + the group's dropped + its sensors' delivered

# REASONS

_Loss_ is a frame that a sensor should have got and did not. A frame that two groups lose counts twice. These reasons are loss:

- *missed*: the NIC or the kernel lost the frame before headgate could read it.
- *oversize*: it was longer than 9,216 bytes. Turn off receive offloads before the mirror.
- *no_buffer*: no buffer was free for a long frame, a group's copy, or a piece of a frame that was cut for an agent. Raise *--buffers*.
- *shed*: its sensor's queue was nearly full, so it made room for the start of other connections.
- *queue_full*: in a group, the sensor's queue was full. Before the groups, one pair of hosts sent more than a worker can take, or a
  ring between two lcores was full. See *headgate-overload*(7).
- *send_failed*: the port, file or interface would not take it. Check the link or the disk.
- *incomplete*: at an agent, a piece of the frame never came. Check the sensor network, or raise its MTU.

These reasons are not loss:

- *rule*: a rule, *-F* or *-T* dropped it.
- *shunted*: a *shunt* rule, *--shunt-after* or *headgatectl shunt* kept it from the sensor.
- *duplicate*: it was a second copy within the time of *--dedup*.
- *loop*: it was headgate's own wrapped frame, control frame or VXLAN, or an ICMP error about that, mirrored back.
- *foreign*: at an agent, it was not wrapped for that agent.
- *bad_control*: it was a control frame that is malformed or of another version. Run one version everywhere.
- *joined*: it was a fragment of a wrapper, which *--decap* joined with the others. One of them counts as delivered.
- *parked*: it opens a connection and is waiting for room. This count falls again when the frame is delivered or shed.
- *retired*: it went to a sensor that a reload has since taken out of the group, or passed before a reload added the group. This
  count only keeps the equation above true.

## Loss after delivery

A frame is *delivered* once it is in the sensor's ring, feed, tap, port or file. These counts are the part that no reader got:

- *lost*, for an agent, counts frames that were lost on the wire or at its input, or were sent to it while it was dead. For a tap, it
  counts frames written while nothing listened. For a ring, it counts those that a reader still held when it ended.
- *agent_lost* counts frames that an agent received and then lost, or that waited in its queues when it died. An agent with several
  daemons or inputs reports the whole number to each.
- *stranded* counts frames that wait for a reader which is down. It falls again when a reader returns and takes them.
- *retired_lost* keeps the loss of sensors and groups that reloads have removed, unless a group still shows it.

Under traffic, an agent's counts are as old as its last answer to the daemon's probe, normally 50 ms at most. While an agent is
silent, all that it has not confirmed counts as lost, so the counts can fall when it returns. A removed agent has half a second to
confirm its last frames.

## Loss that is not counted

The kernel tells only the reader of a *tap:* sensor what that reader drops; with a *feed:* sensor, headgate counts it. Nor does anything
tell headgate what the receiver of a *vxlan:* or *port:* sensor drops, or an agent with *health=off*. The same goes for a DPDK driver that
has no counter of overflows, or that headgate does not know. These sensors and inputs have *hides_loss* in the ledger, and *status* names
them in a line that begins "Not counted here".

An input cannot count the frames that pass while it has no link, or after another program has turned its promiscuous mode off. Its
*outages* counts the times that either happened. After one, *status* says "Frames may be missing". Then, and for an input with
*hides_loss*, it says "No loss counted" in place of "Nothing lost".

# THE LEDGER

- *program*, *version*, *mode* and *uptime* say what runs, and for how many seconds it has.
- *received* and *missed* are the totals of all inputs. *dropped* has the drops before the groups get their copies, by reason.
- *handed_over* counts frames that arrived on one lcore and belonged to another. It is counted only in parallel mode.
- *inputs* and *outputs* each have a *name*, *port*, *mac* and *link*. An input also has *received*, *bytes*, *missed* and *outages*. A NIC
  has *nic_queues*, and a *spread_limit* that says why it cannot send each frame to the right lcore, if that is so.
- *groups* has each group's *key*, *placement*, *shunted_bytes* and *dropped*, by name.
- *sensors* each have a *name*, *identity*, *kind*, *group*, *weight*, *state* (*up*, *down* or *draining*), *delivered*, *bytes*,
  *shunted_bytes*, *connections*, *stranded*, and their part of the group's *dropped*.
- A local sensor also has *lost*, and *queued* for the frames that are not read yet. A ring has *lent* for the buffers that its reader
  has not given back, and *reclaimed* for those taken back from dead readers. A *pcap:* sensor names its open *file*.
- An agent also has the *mtu* of its path. Unless its health is off, it has the frames *sent*, *arrived*, *lost* and *agent_lost*, and
  its own totals *agent_delivered* and *agent_dropped*.
- *lcores* each have an *id*, *role*, *idle* (*spin* or *sleep*), *packets*, *received*, *handed_over* and *busy_seconds*. *busy* is the
  share of the last half second that was spent on packets, which *top*(1) cannot show for a polling core.
- *flows* describes the connection table: its *capacity*, and the connections that are *active* and were *created* and *evicted*.
  *moved* counts the times that a live connection changed its sensor in a group, for the causes that *headgate-history*(5) lists.
  *untracked* counts the frames of connections that found no room. Each sensor's *connections* comes from a walk through the table,
  and *census* counts the finished walks, so that a script can wait for a fresh number.
- *unseen* counts frames that are *not_ip*, with their commonest *ethertypes*; frames in *foreign_tunnels*, with their commonest
  *tunnel_ends*; and frames that *--decap* *left_wrapped*.
- *fragments* counts those that were *held* until their datagram's first fragment came, and those that stayed *unmatched*.
- *order* counts the frames that *waited* for a frame from another input, and those that *gave_up* waiting.
- *buffers* has the *total* and the number *in_use*, and likewise *jumbo_total* and *jumbo_in_use*.
- *history* counts the *records* that were written and those *skipped*. It names the *file*, and a *fault* if that cannot be written.
- *shunts* has how many shunts on request are *active*, and their *capacity*.
- *reloads* counts those that were *done* and those that *failed*.
- *state_fault* is present while drains and shunts cannot be saved, and says why.
- *stopped_readers* gives the *pid* and *program* of each reader that is stopped. *dpdk_locked* is true if a reader has held one of
  DPDK's shared locks for over 5 s.

# PROMETHEUS

*--metrics* serves /metrics, without authentication or TLS. _/usr/share/doc/headgate/examples_ has a Grafana dashboard, and
_alerts.yml_ for Prometheus's *rule_files*. Every name below has the prefix "headgate\_". Names that end in "total" are counters, and
the others are gauges. They mean what the ledger's members do.

For the whole process:
	*build_info* (labelled with program, version and mode), *uptime_seconds*, *received_packets_total*, *missed_packets_total*,
	*dropped_packets_total* (by reason), *retired_lost_packets_total*, *flows_capacity*, *flows_active*, *flows_created_total*,
	*flows_evicted_total*, *flows_moved_total*, *flows_untracked_packets_total*, *fragments_held_total*, *fragments_unmatched_total*,
	*not_ip_packets_total*, *foreign_tunnel_packets_total*, *left_wrapped_packets_total*, *order_waited_total*, *order_gave_up_total*,
	*buffers_capacity*, *buffers_in_use*, *jumbo_buffers_capacity*, *jumbo_buffers_in_use*, *reloads_done_total*,
	*reloads_failed_total*, *history_records_total*, *history_skipped_total*, *history_failing*, *state_failing*,
	*shunts_active*, *shunts_capacity*, *stopped_readers*, *dpdk_locked*

By input, or by output:
	*input_up*, *input_received_packets_total*, *input_received_bytes_total*, *input_missed_packets_total*, *input_outages_total*,
	*input_spread_limited*, *input_nic_queues*, *output_up*

By group:
	*group_dropped_packets_total* (also by reason), *group_parked_packets*, *group_shunted_bytes_total*

By sensor, group and kind:
	*sensor_up*, *sensor_down*, *sensor_draining*, *sensor_weight*, *sensor_connections*, *sensor_delivered_packets_total*,
	*sensor_delivered_bytes_total*, *sensor_shunted_bytes_total*, *sensor_parked_packets*, *sensor_dropped_packets_total* (also by
	reason), *sensor_lost_packets_total*, *sensor_stranded_packets*. Local sensors have *sensor_queued_packets*,
	*sensor_lent_buffers* and *sensor_reclaimed_buffers_total*. Agents have *sensor_mtu_bytes*, *sensor_sent_packets_total*,
	*sensor_arrived_packets_total* and *sensor_agent_lost_packets_total*. The two counters of loss never fall, so they keep
	the frames that a silent agent confirmed only later, which the ledger takes back.

By lcore and role:
	*lcore_busy_ratio*, *lcore_busy_seconds_total*, *lcore_packets_total*, *lcore_received_packets_total*,
	*lcore_handed_over_packets_total*

By group, position, origin, action and rule:
	*rule_hits_total* has at most 500 series, which the top level and the groups with rules share equally. The first rules of each
	get a series, with their position from 1. Later rules are summed under the position *others*, and frames that met no rule under *none*.

# DPDK TELEMETRY

Run DPDK's tools as headgate's user, with its runtime directory and file prefix. *dpdk-proc-info* and *dpdk-dumpcap* can attach too.
Give the latter *-p*, or it turns the port's promiscuous mode off as it exits, which is an outage of up to 10 ms.

	echo /headgate/sensor,ids1 | RUNTIME_DIRECTORY=/run/headgate dpdk-telemetry.py -f headgate

A reply ends at 16 KiB, so */headgate/stats* gives the ledger with each list's length in place of the list. */headgate/sensor,*_N_
gives one sensor, by its index from 0 or by a name that is not a number. *input*, *output*, *group* and *lcore* work in the same
way. Fractions come in thousandths, as *uptime_milli*, *busy_milli* and *busy_seconds_milli*. Texts are cut at 127 bytes, and their
backslashes and bytes beyond ASCII are written in octal. True and false are 1 and 0.

# THE CONTROL SOCKET

The socket has mode 0660. A connection carries one request of up to 64 KiB, which is a line such as {"command": "stats"}. The reply
is a line with a *result*, or with an *error* and a *status* of 1 or 2. Look for *error* first, since a long reply can end in one.

The socket and /metrics each serve 64 clients at a time, and spend at most half a CPU on replies. Scrapes that arrive together may
get the same page. A client that stalls is cut off after 5 s, or after 0.1 s if others are waiting. Forwarding is not affected.

# SEE ALSO

*headgatectl*(1), *headgate*(8), *headgate-overload*(7), *headgate-history*(5)
