#include "runtime/kernels/products/dots/x86.h"

enum { ROWS = 6, PANELS = 1, TAKES_SIGNED = 0 };
#define dot dot_by_vnni
#include "runtime/kernels/products/dots/tile.h"

const tg_dot_engine tg_avx_vnni_dots = {"avx vnni", ROWS, false, multiply};
