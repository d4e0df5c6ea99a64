#include "analysis/verdict.h"

const char *verdict_name(enum verdict verdict)
{
    static const char *const names[VERDICT_COUNT] = {"undecided", "leak", "bounded", "one-off"};
    return names[verdict];
}
