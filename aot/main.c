#include "aot/command.h"

int main(int argc, char **argv)
{
    return tg_main(argc, argv);
}
