/* The kinds of value that options take. The readers return 0 or -1. */
#pragma once

#include "config/options.h"

extern const struct hg_value_type hg_switch_value, hg_count_value, hg_duration_value, hg_choice_value,
    hg_ethertype_value, hg_endpoint_value, hg_path_value, hg_paths_value, hg_ports_value, hg_inputs_value,
    hg_addresses_value, hg_home_value, hg_tunnel_ports_value, hg_words_value, hg_sensors_value;

/* Reads text into the option's field of base, which is a hg_config or a hg_group_config. */
int hg_option_read(const struct hg_option *option, const char *text, void *base, struct hg_error *error);

/* Reads on, off, true, false, yes or no, in any case. */
int hg_read_switch(const char *text, bool *on, struct hg_error *error);

/* Finds the index of text among the names, in any case. The error lists them. */
int hg_read_choice(const char *text, const char *const names[], size_t count, unsigned *choice,
                   struct hg_error *error);

/* What every IPv4 link must carry. */
#define HG_LEAST_MTU 576

/* Spells a port's number or PCI address in one way. */
int hg_read_port(const char *text, char port[HG_NAME_SIZE], struct hg_error *error);

/* Reads PORT or PORT,mtu=N. The MTU is 0 if none is given. */
int hg_read_input(const char *text, char port[HG_NAME_SIZE], uint16_t *mtu, struct hg_error *error);

/* A name is UTF-8 of 1 to longest bytes, without control characters or commas. */
int hg_check_name(const char *name, size_t longest, struct hg_error *error);

/* Replaces what would upset a terminal or JSON. */
void hg_make_printable(char *text);

/* Whether the option may be off, and this text says so. */
bool hg_means_off(const struct hg_option *option, const char *text);
