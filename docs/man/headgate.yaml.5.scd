headgate.yaml(5)

# NAME

headgate.yaml - the configuration file of headgate, headgate-agent and headgate-split

# DESCRIPTION

The file given by *--config* is one YAML mapping of at most 1 MiB. Each long option of *headgate*(8) is a
key, but for *config*, *help* and *version*. A repeatable option takes one value or a list, and may be
written in the plural: *inputs*, *outputs*, *sensors*. A switch takes *true* or *false*. An unknown or
repeated key is an error.

A relative path in *rules*, *control*, *state*, *history* or a *pcap:* sensor starts from the file's folder. Inside *[ ]*, a
sensor with parameters needs quotes, because of its commas. Anchors and aliases work; merge keys and tags
such as !include do not.

There are two more keys:

*eal*
	The EAL flags, as one line or a list. Words are split at blanks outside quotes, and nothing is expanded.
	Paths in them are left as they are.

*groups*
	A mapping from up to 8 names to groups. Each has *sensors*, and may have its own *key*, *placement*,
	*shunt-after*, *snaplen*, *strip-vlan*, *decap* and *optional*; otherwise those of the top level hold.
	A group's *rules* run on what the top-level rules passed.

	A sensor outside *groups* joins the one that its *group=* names. The others form the group *default*
	if they are of one kind. Otherwise each kind is a group named after it, with the settings of
	*default* unless *groups* has that name.

# PRECEDENCE

An option on the command line replaces the top-level key, the whole list if it is one. EAL flags there
replace *eal*, and sensors there replace those of the group *default*. What a group sets for itself stays.

*headgate-split*(1) reads the top-level keys that it has options for, and ignores those of devices,
sensors and groups.

# RELOADING

A reload takes every change but one of *eal*, *input*, *output*, *mode*, *rx-lcores*, *tx-lcores*, *buffers*
or *flows*, which needs a restart. Live connections stay on their sensors, and a rule that did not change
keeps its hits. A *port:* sensor can take any port that the EAL has.

# EXAMPLE

```
eal: -l 0,2-5
input: 0000:3b:00.0
output: 0000:3b:00.1
rules: drop.rules
groups:
  ids:
    shunt-after: 1000
    sensors:
      - agent:02:00:00:00:01:01,name=ids1
      - agent:02:00:00:00:01:02,name=ids2,weight=2
  flows:
    sensors: ring:probe
```

# SEE ALSO

*headgate*(8), *headgate-agent*(8), *headgate-split*(1)
