/* The kinds of sensor, and what the user can say about one. config/sensors.c fills it in. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/prefix.h"

enum hg_sensor_kind {
    HG_SENSOR_AGENT,
    HG_SENSOR_RING,
    HG_SENSOR_SURICATA,
    HG_SENSOR_TAP,
    HG_SENSOR_VXLAN,
    HG_SENSOR_PORT,
    HG_SENSOR_PCAP,
    HG_SENSOR_FEED,
    HG_SENSOR_KIND_COUNT
};

#define HG_NAME_SIZE 128
#define HG_TARGET_SIZE 512

/* The port of a suricata: sensor is named by this and its target. */
#define HG_SURICATA_PORT_PREFIX "net_ring_"

/* One sensor. ring:NAME,count=N and suricata:NAME,threads=N give N of these. Holds no pointer. */
struct hg_sensor_config {
    enum hg_sensor_kind kind;
    char target[HG_TARGET_SIZE];        /* canonical: a MAC in lower case, a ring with its number */
    char identity[HG_TARGET_SIZE + 16]; /* KIND:TARGET; suricata:NAME/I for each thread */
    char name[HG_NAME_SIZE];            /* unique */
    char family[HG_NAME_SIZE];          /* the name that all N share; else the same as name */
    unsigned family_index, family_size; /* which of the N this is; else 0 and 1 */
    char group_name[HG_NAME_SIZE];      /* as ,group= gives it, or "" */
    unsigned group, weight;
    char output[HG_NAME_SIZE];      /* agent, vxlan: one of the outputs, or "" for the first */
    bool health;                    /* whether to ask if anything reads it */
    unsigned mtu;                   /* agent: 0 to probe; vxlan */
    uint8_t mac[6];                 /* agent, vxlan */
    struct hg_prefix remote, local; /* vxlan: both IPv4 or both IPv6 */
    uint32_t vni;
    uint32_t feed_size; /* in bytes */
    uint64_t file_size; /* pcap: the bytes at which the next file begins; 0 for never */
    unsigned files;     /* pcap: how many to keep; 0 for all */
};
