/* A YAML file, read within bounds. */
#pragma once

#include <yaml.h>

#include "base/error.h"

/* Returns 0, after which the caller deletes the document, or -1 with the file and the line in the error. */
int hg_document_load(const char *path, yaml_document_t *document, struct hg_error *error);
