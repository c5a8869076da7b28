headgate-history(5)

# NAME

headgate-history - the record of what happened to connections and sensors

# DESCRIPTION

With *--history* _FILE_, headgate and its agent each keep a history, which *headgatectl history* reads. The packaged units keep it in
_/var/lib/headgate/history.jsonl_ and _/var/lib/headgate-agent/history.jsonl_. The files hold users' addresses, and have mode 0640.

Each line is a JSON object in ASCII. It begins with *time*, in RFC 3339 as UTC with microseconds, then *event*, then *version*,
which is 1. A field that does not apply is left out. Fields and events may be added within a version, so ignore those that you do
not know. Lines can be slightly out of order, and *headgatectl history* sorts them.

# EVENTS

- *connection* tells what happened to one connection. It has *src_ip*, *src_port*, *dest_ip*, *dest_port*, *proto*, *icmp_type*,
  *icmp_code*, *community_id*, *reason*, *group*, *sensor*, *from_sensor*, *rule_origin* and *rule*.
- *sensor* says that a *sensor* has changed its *state* to *up* or *down*, and gives the *cause*.
- *loss* follows each second in which frames were lost or records skipped. It has the number of *frames*, the number of *skipped*
  records, and a list of *counts*. Each count has a *reason*, its *frames*, and either a *sensor* and *group* or an *input*. The
  reasons are those that *headgate-metrics*(7) calls loss.
- *start* has the *program*, its *release*, the *rules*, and the *sensors*, each with its *sensor* and *group*.
- *stop* has the *rules*, and how many frames were still *stranded*. A start with no stop before it follows a crash.
- *reload* has *rules*, *rules_before*, the names of the changed *options*, and the *sensors* whose *change* is *added*, *removed*
  or *changed*. A reload that failed has only an *error*.
- *drain* and *resume* have the *sensor* and its *group*.
- *shunt* has the ends and *proto* as above, the *action* (*add*, *delete* or *expire*), the *group* and the *seconds*.

In these events, *rules* has an element for the top level and for each *group* with rules. It gives their *count*, and a *checksum* of
their text and lists.

# CONNECTIONS

The *reason* of a connection is one of these:

- *shed*, *queue_full*, *no_buffer* or *send_failed*: it lost a frame, for the first time at this sensor or after a minute without loss.
- *sensor_down*: it lost a frame because its whole group was down. Frames for a ring or a feed wait instead, until they are shed.
- *moved*: it left *from_sensor* for *sensor*, because the first died, was removed or joined another group, or the group returned
  from an outage.
- *shunted*: it lost a frame to *headgatectl shunt*, for the first time or after it had been delivered again.
- *rule* or *passed*: it met a rule that ends in *log*, and was dropped or passed.

After a reload, a live connection gets a *shunted*, *rule* or *passed* record once more.

The source is that of the frame which caused the record. The addresses are the innermost ones, or those that the rule saw. The
fields are spelt as in Suricata's _eve.json_, and *community_id* is version 1 with seed 0, so the logs can be joined on it.

# LIMITS

- _FILE_ and the older _FILE_.1 to _FILE_.7 together stay within *--history-size*. The default of 1G holds some 4 million records.
  They need no logrotate, but a file that is moved away is replaced.
- In a second, each lcore records at most 20,000 established connections, 1,000 that are still opening, and 2,000 for *log* rules.
  So a SYN flood crowds out nothing else. An lcore may use ten seconds' worth at once. The rest counts as *skipped*, and so does
  what a full or slow disk does not take. Forwarding never waits.
- Frames that the NIC missed, that the wire lost, or that a port, tap or file would not take are only counted. So are those
  sent to a dead agent before its death is noticed.
  What was lost behind an agent is in that agent's history; the daemon's has only the count, as *agent_lost*.
- A crash can lose the last few milliseconds. A line that it cut is ignored, and is removed at the next start.
- headgate refuses a file that does not begin like a history, apart from the zeros that a power cut can leave. At the packaged units'
  path, such a file stops no start: it is left alone, and records are skipped, with an alarm in *status*, until you move it away.

# SEE ALSO

*headgatectl*(1), *headgate*(8), *headgate-metrics*(7)
