/* Where every frame went, as JSON. */
#pragma once

#include "serve/exporters.h"

/* Returns a new ledger, on any thread. The context is the struct hg_control, whose lock this takes. */
hg_ledger_fn hg_ledger;
