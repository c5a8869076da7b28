/* Where every frame went, as JSON. */
#pragma once

#include "serve/exporters.h"

/* The context is the struct hg_control, whose lock the caller must not hold. */
hg_ledger_fn hg_ledger;
