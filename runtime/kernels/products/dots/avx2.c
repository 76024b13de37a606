#include "runtime/kernels/products/dots/x86.h"

enum { ROWS = 4, PANELS = 1, TAKES_SIGNED = 0 };
#define dot dot_in_pairs
#include "runtime/kernels/products/dots/tile.h"

const tg_dot_engine tg_avx2_dots = {"avx2", ROWS, true, multiply};
