#include "report/text/style.h"

#include <unistd.h>

static const char *variable(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

/* By name: the locale itself need not be installed, as in most containers it is not. */
static bool is_utf8_locale(void)
{
    const char *locale = variable("LC_ALL") ?: variable("LC_CTYPE") ?: variable("LANG") ?: "";
    return strcasestr(locale, "utf-8") || strcasestr(locale, "utf8");
}

struct style style_for(FILE *out)
{
    static const char *const blocks[SPARK_LEVELS] = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    static const char *const ascii[SPARK_LEVELS] = {"_", ".", ":", "-", "=", "+", "*", "#"};
    const char *const *bars = is_utf8_locale() ? blocks : ascii;
    if (!isatty(fileno(out)) || variable("NO_COLOR") || strcmp(variable("TERM") ?: "", "dumb") == 0)
        return (struct style){"", "", "", "", "", {"", "", "", ""}, bars};
    return (struct style){
        .strong = "\033[1m",
        .faint = "\033[2m",
        .alarm = "\033[1;31m",
        .good = "\033[1;32m",
        .plain = "\033[0m",
        .of_verdict = {[VERDICT_UNDECIDED] = "\033[33m",
                       [VERDICT_LEAK] = "\033[1;31m",
                       [VERDICT_BOUNDED] = "\033[32m",
                       [VERDICT_ONE_OFF] = "\033[36m"},
        .bars = bars,
    };
}
