/* Community ID, version 1 with seed 0: the name by which Suricata's and Zeek's logs know a connection. */
#pragma once

#include "record/connection.h"

#define HG_COMMUNITY_ID_SIZE 32

/* Returns false if the connection's ports, or ICMP's type, are not known. Any thread may call it. */
bool hg_community_id(const struct hg_connection *connection, char text[HG_COMMUNITY_ID_SIZE]);
