#include "base/vectors.h"

bool hg_wide_vectors;

#ifdef __x86_64__
/* Every CPU with VBMI has the other extensions too. The few without it also slow down for wide vectors. */
__attribute__((constructor)) static void choose_vectors(void)
{
    __builtin_cpu_init();
    hg_wide_vectors = __builtin_cpu_supports("avx512vbmi");
}
#endif
