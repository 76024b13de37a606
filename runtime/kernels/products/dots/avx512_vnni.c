#include "runtime/kernels/products/dots/x86.h"

enum { ROWS = 6, PANELS = 4, TAKES_SIGNED = 0 };
#define dot dot_by_vnni
#include "runtime/kernels/products/dots/tile.h"

const tg_dot_engine tg_avx512_vnni_dots = {"avx512 vnni", ROWS, false, multiply};
