/*
 * Lets an RX lcore find a frame's owner without reading the frame. That takes a NIC which has hashed the
 * addresses as the steering does, and has found plain TCP. UDP is always parsed, since it may be a tunnel.
 */
#pragma once

#include "datapath/worker.h"

/*
 * Fills in the owners of those frames of worker->burst for which the NIC's word is enough, and returns them.
 * It checks one frame of each burst, and never believes the NIC again once that has been wrong.
 */
uint64_t hg_steer_by_nic_hash(struct hg_worker *worker);
