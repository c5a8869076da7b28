/* The agent's side of health: it answers the daemons' probes, and learns their key from them. */
#pragma once

#include "control/control.h"

/* Release it with free. */
struct hg_answerer *hg_answerer_create(void);

/* Answers the probes that came, and tells every daemon of a change. Returns whether it adopted anything. */
bool hg_answer(struct hg_control *control, enum hg_wire_state state, uint64_t now);

/* NULL until a probe has come. */
const struct hg_keying *hg_answerer_adopted(const struct hg_answerer *answerer);
