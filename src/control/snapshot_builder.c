#include "control/snapshot_builder.h"

#include <stdlib.h>

#include "control/dataplane_builder.h"

static void set_parser(struct hg_snapshot *snapshot, const struct hg_snapshot_parts *parts)
{
    const struct hg_config *config = parts->config;
    snapshot->parser = (struct hg_parser){
        .link = parts->link,
        .inner = parts->adopted && !config->tunnels_given ? parts->adopted->inner : config->inner,
        .ethertype = config->ethertype,
        .home = parts->adopted && !config->home_given ? parts->adopted->home : config->home,
    };
    bool adopts_ports = parts->adopted && !config->tunnel_ports.count;
    hg_tunnel_port_map_init(&snapshot->parser.tunnel_ports,
                            adopts_ports ? &parts->adopted->tunnel_ports : &config->tunnel_ports);
}

/* Ranks a sensor: 3 if it is up, 2 if up but draining, 1 if down, and 0 if down and draining. */
static unsigned preference(const struct hg_sensor_state *state)
{
    return 2u * !state->down + !state->draining;
}

static bool belongs_to(const struct hg_sensor_state *state, unsigned group)
{
    return !state->removed && state->sensor->config.group == group;
}

/*
 * New connections go to the sensors of the highest rank in the group, so a group in which all are down still
 * uses them. A sensor keeps its connections unless it is down while another is up.
 */
static void choose_group_sensors(struct hg_snapshot *snapshot, const struct hg_snapshot_parts *parts,
                                 unsigned index)
{
    struct hg_group *group = &snapshot->groups[index];
    unsigned best = 0;
    bool awaits_home = false;
    for (const struct hg_sensor_state *state = parts->states; state < parts->states + parts->slots; state++) {
        if (!belongs_to(state, index))
            continue;
        best = RTE_MAX(best, preference(state));
        awaits_home |= state->awaited && !state->draining;
    }

    for (unsigned slot = 0; slot < parts->slots; slot++) {
        const struct hg_sensor_state *state = &parts->states[slot];
        if (!belongs_to(state, index))
            continue;
        const struct hg_sensor_config *sensor = &state->sensor->config;
        group->needs_entropy |= sensor->kind == HG_SENSOR_VXLAN;
        if (preference(state) / 2 == best / 2)
            snapshot->keeps_flows_in[slot] = (uint8_t)(index + 1);
        snapshot->columns.of_sensor[slot] = group->history.column;
        snapshot->awaits_sensors |= state->awaited;
        /* A draining sensor that is the first to return only stands in for the others. */
        bool is_home = state->draining ? preference(state) == best && !awaits_home
                                       : preference(state) == best || state->awaited;
        if (group->history.returned && is_home)
            hg_rendezvous_add(&group->homes, (uint8_t)slot, sensor->identity, sensor->weight,
                              parts->config->program == HG_AGENT);
        if (preference(state) == best) {
            snapshot->takes_new_flows_in[slot] = (uint8_t)(index + 1);
            hg_rendezvous_add(&group->rendezvous, (uint8_t)slot, sensor->identity, sensor->weight,
                              parts->config->program == HG_AGENT);
        }
    }
}

enum hg_key hg_key_of_group(const struct hg_group_config *config, const struct hg_key_settings *adopted)
{
    return adopted && !config->key_given ? adopted->key : config->key;
}

static void set_group(struct hg_snapshot *snapshot, const struct hg_snapshot_parts *parts, unsigned index)
{
    const struct hg_group_config *config = &parts->config->groups[index];
    struct hg_group *group = &snapshot->groups[index];
    group->history =
        parts->histories ? parts->histories[index] : (struct hg_group_history){.column = (uint8_t)index};
    group->key = hg_key_of_group(config, parts->adopted);
    group->balanced =
        config->placement == HG_PLACE_BALANCED && (group->key == HG_KEY_PAIR || group->key == HG_KEY_FLOW);
    group->shunt_after = config->shunt_after;
    group->trim = config->trim;
    group->trims = config->trim.snaplen || config->trim.strip_vlan || config->trim.decap;
    choose_group_sensors(snapshot, parts, index);

    snapshot->counts_payloads |= group->shunt_after != 0;
    snapshot->balances |= group->balanced;
    snapshot->reads_all_headers |= group->trims || group->key == HG_KEY_MAC || snapshot->dedup_window;
    snapshot->columns.count = RTE_MAX(snapshot->columns.count, group->history.column + 1u);
}

static void add_tunnel_mac(struct hg_snapshot *snapshot, const uint8_t *mac)
{
    unsigned at = 0;
    while (at < snapshot->tunnel_mac_count && memcmp(snapshot->tunnel_macs[at], mac, HG_MAC) != 0)
        at++;
    memcpy(snapshot->tunnel_macs[at], mac, HG_MAC);
    snapshot->tunnel_mac_count += at == snapshot->tunnel_mac_count;
}

static void set_destination(struct hg_snapshot *snapshot, const struct hg_sensor_state *state, unsigned slot)
{
    const struct hg_sensor *sensor = state->sensor;
    bool by_port = hg_sensor_ops(sensor->config.kind)->encapsulate != NULL;
    snapshot->destinations[slot] = (uint16_t)(by_port ? HG_PORT_DESTINATIONS + (unsigned)sensor->port : slot);
    if (sensor->config.kind == HG_SENSOR_FEED)
        snapshot->feeds[slot] = sensor->feed;
    else
        snapshot->rings[slot] = sensor->ring;
    snapshot->has_feeds |= snapshot->feeds[slot] != NULL;
    snapshot->needs_arrival |= !state->removed && hg_sensor_ops(sensor->config.kind)->needs_arrival;
    snapshot->encaps[slot] = hg_sensor_encap(sensor, state->mtu);
    snapshot->only_destination = slot == 0 || snapshot->only_destination == snapshot->destinations[slot]
                                     ? snapshot->destinations[slot]
                                     : -1;
    if (sensor->config.kind == HG_SENSOR_VXLAN) {
        const struct hg_tunnel_ends *ends = &snapshot->encaps[slot].vxlan;
        hg_own_vxlan_add(&snapshot->parser.own_vxlan, &ends->local, &ends->remote, ends->vni);
        add_tunnel_mac(snapshot, sensor->port_mac);
    }
}

struct hg_snapshot *hg_snapshot_create(const struct hg_snapshot_parts *parts)
{
    const struct hg_config *config = parts->config;
    struct hg_snapshot *snapshot = hg_need(calloc(1, sizeof *snapshot));
    snapshot->dedup_window = config->dedup;
    snapshot->group_count = config->group_count;
    snapshot->has_only_a_file = config->sensor_count == 1 && config->sensors[0].kind == HG_SENSOR_PCAP;
    snapshot->depth = parts->depth;
    snapshot->flow_timeout = hg_flow_options_of(config).timeout;
    snapshot->epoch = parts->epoch;
    snapshot->policy = *parts->policy;
    snapshot->shunts = parts->shunts;
    snapshot->recording = parts->recording;
    snapshot->needs_arrival = parts->recording && parts->recording->capture_count;
    snapshot->slots = parts->slots;
    set_parser(snapshot, parts);
    for (unsigned set = 0; set < HG_RULESETS; set++) {
        snapshot->counts_payloads |= snapshot->policy.sets[set].shunts.has_after;
        snapshot->reads_all_headers |= snapshot->policy.sets[set].needs_frames;
        snapshot->follows_handshakes |= snapshot->policy.sets[set].shunts.encrypted_count != 0;
    }
    for (unsigned group = 0; group < config->group_count; group++)
        set_group(snapshot, parts, group);
    for (unsigned slot = 0; slot < parts->slots; slot++)
        set_destination(snapshot, &parts->states[slot], slot);
    snapshot->keeps_all_flows =
        config->group_count == 1 && !memchr(snapshot->keeps_flows_in, 0, parts->slots);
    return snapshot;
}

int hg_prepare_workers(const struct hg_dataplane *dataplane, const struct hg_config *config,
                       const struct hg_policy *policy, struct hg_error *error)
{
    /* What the workers need does not depend on the sensors, so this snapshot has none. */
    struct hg_snapshot *snapshot = hg_snapshot_create(&(struct hg_snapshot_parts){
        .config = config, .policy = policy, .states = &(struct hg_sensor_state){0}});
    int result = hg_dataplane_reserve_side_tables(dataplane, snapshot, error);
    hg_snapshot_free(snapshot);
    return result;
}

void hg_snapshot_free(struct hg_snapshot *snapshot)
{
    if (!snapshot)
        return;
    free(snapshot->shunts);
    free(snapshot->recording);
    free(snapshot);
}
