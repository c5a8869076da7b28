headgate.yaml(5)

# NAME

headgate.yaml - the configuration file of headgate, headgate-agent and headgate-split

# DESCRIPTION

The file that *--config* names is one YAML mapping, of at most 1 MiB and 10,000 values. Each long option of *headgate*(8) is a key,
except *config*, *help* and *version*. A repeatable option takes one value or a list, and may be written in the plural, as *inputs* or
*sensors*. A switch takes *true* or *false*. An unknown or repeated key is an error.

```
eal: -l 0,2-5
input: 0000:3b:00.0
output: 0000:3b:00.1
rules: everyone.rules
groups:
  ids:
    rules: shunt.rules
    sensors:
      - agent:02:00:00:00:01:01,name=ids1
      - agent:02:00:00:00:01:02,name=ids2,weight=2
  flows:
    sensors: ring:probe
```

A relative path in *rules*, *control*, *state*, *history* or a *pcap:* sensor starts from the file's folder. Inside *[ ]*, a sensor with
parameters needs quotes, because of its commas. Anchors and aliases work, but merge keys and tags such as !include do not.
_/usr/share/doc/headgate/examples_ has commented files. Two keys have no option:

*eal*
	The EAL flags, as one line or a list. Words are split at blanks outside quotes. Nothing is expanded, and paths stay as they are.

*groups*
	A mapping from up to 8 names to groups. Each group has *sensors*, and may have *rules*, which see what the top-level rules
	passed. It may set its own *key*, *placement*, *shunt-after*, *snaplen*, *strip-vlan*, *decap* and *optional*, and otherwise takes
	them from the top level. *off* undoes a top-level *shunt-after* or *snaplen*. Top-level sensors of several kinds get a group
	for each kind; see *headgate-sensors*(7). Such a group has the settings of the group *default*, unless *groups* has that kind's name.

# PRECEDENCE

An option on the command line replaces the top-level key, and the whole list if it is one. What a group sets for itself stays. EAL
flags on the command line replace all of *eal*, and sensors there replace the top-level sensors and those of the group *default*.
*headgate-split*(1) reads only the top-level keys for which it has options.

# RELOADING

A reload reads the file, the rules and the lists again, and the command line still wins. It loses no frame, and live connections stay
on their sensors, unless *tunnels* or *tunnel-port* changes. A change to *eal*, *input*, *output*, *mode*, *rx-lcores*, *tx-lcores*,
*buffers* or *flows* needs a restart, because ports, lcores and that memory are set up once. Such a change, like any mistake, refuses
the whole reload. Outputs may change their order, and may become *port:* sensors and back.

- A new *key*, *placement*, *home* or weight applies to new connections.
- After a change to *tunnels* or *tunnel-port*, the connections in an affected tunnel count as new ones, and get their sensors afresh.
- When *shunt-after* is turned on, packets are counted from then on.
- A rule whose text stays the same keeps its hits.
- A new group gets the live connections from their next packet on.
- headgate recognises a group by its sensors, or else by its name. So it keeps its connections and counts when it is renamed or moved, but
  shunts that were given for its old name end.

# SEE ALSO

*headgate*(8), *headgate-sensors*(7), *headgate-rules*(5)
