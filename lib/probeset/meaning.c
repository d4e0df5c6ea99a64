#include "probeset/meaning.h"

#include "base/span.h"
#include "base/table.h"
#include "base/text.h"

#include <ctype.h>
#include <stdio.h>

static const char *const role_names[ROLE_COUNT] = {
    [ROLE_NONE] = "",
    [ROLE_ACQUIRE] = "acquire",
    [ROLE_STORE] = "store",
    [ROLE_RESIZE] = "resize",
    [ROLE_RELEASE] = "release",
    [ROLE_MAP] = "map",
    [ROLE_UNMAP] = "unmap",
    [ROLE_REMAP] = "remap",
    [ROLE_UNSEEN] = "unseen",
    [ROLE_MARK] = "mark",
    [ROLE_RSS] = "rss",
    [ROLE_EXTENT] = "extent",
    [ROLE_SAMPLE] = "sample",
    [ROLE_GAP] = "gap",
    [ROLE_EXIT] = "exit",
    [ROLE_DUP] = "dup",
    [ROLE_PIPE] = "pipe",
    [ROLE_CLOSE] = "close",
    [ROLE_CLOSE_RANGE] = "close_range",
};

static const char *const phase_suffixes[PHASE_COUNT] = {"", "_ret", "_out"};

/* The first name of each is the one that we write. */
static const char *const operand_names[OPERAND_COUNT][7] = {
    [OPERAND_HANDLE] = {"handle", "mem", "oldmem", "ptr", "reason", "wait_status"},
    [OPERAND_SIZE] = {"size", "bytes", "elem_size"},
    [OPERAND_ELEMENTS] = {"count", "n", "nmemb"},
    [OPERAND_OLD_SIZE] = {"old_size"},
    [OPERAND_FLAGS] = {"flags"},
    [OPERAND_LAST] = {"last"},
    [OPERAND_SELECTOR] = {"selector"},
    [OPERAND_CHOICE] = {"choice"},
    [OPERAND_OTHER_CHOICE] = {"other_choice"},
    [OPERAND_RESULT] = {"result", "ret", "retval"},
    [OPERAND_FIRST_END] = {"first_end"},
    [OPERAND_SECOND_END] = {"second_end"},
    [OPERAND_FAILURE] = {"failure"},
    [OPERAND_STACK_POINTER] = {"frame"},
    [OPERAND_CALLER] = {"caller"},
    [OPERAND_STACK_END] = {"stack_end"},
    [OPERAND_HEADER] = {"chunk"},
    [OPERAND_UNSAMPLED] = {"unsampled"},
};

struct classic_function {
    const char *name;
    const char *same_as; /* often at one address with this function, so both probes fire */
    enum role role;
    unsigned arguments; /* the fewest fields from which unnamed operands can be told by position */
    const char *fields[OPERAND_ELEMENTS + 1]; /* handle, size, elements; NULL where it has none */
};

static const struct classic_function classic_functions[] = {
    {"malloc", NULL, ROLE_ACQUIRE, 1, {NULL, "bytes", NULL}},
    {"calloc", NULL, ROLE_ACQUIRE, 2, {NULL, "elem_size", "n"}},
    {"realloc", NULL, ROLE_RESIZE, 2, {"oldmem", "bytes", NULL}},
    {"free", NULL, ROLE_RELEASE, 1, {"mem", NULL, NULL}},
    {"cfree", "free", ROLE_RELEASE, 1, {"mem", NULL, NULL}},
    {"aligned_alloc", NULL, ROLE_ACQUIRE, 2, {NULL, "bytes", NULL}},
    {"memalign", "aligned_alloc", ROLE_ACQUIRE, 2, {NULL, "bytes", NULL}},
    {"posix_memalign", NULL, ROLE_STORE, 2, {NULL, "size", NULL}},
    {"valloc", NULL, ROLE_ACQUIRE, 1, {NULL, "bytes", NULL}},
    {"pvalloc", NULL, ROLE_ACQUIRE, 1, {NULL, "bytes", NULL}},
};

const char *role_name(enum role role)
{
    return role_names[role];
}

bool role_acquires(enum role role)
{
    return role == ROLE_ACQUIRE || role == ROLE_STORE || role == ROLE_RESIZE || role == ROLE_MAP ||
           role == ROLE_REMAP || role == ROLE_DUP || role == ROLE_PIPE;
}

bool role_has_return(enum role role)
{
    return role_acquires(role) || role == ROLE_UNMAP || role == ROLE_CLOSE;
}

bool role_only_releases(enum role role)
{
    return role == ROLE_RELEASE || role == ROLE_UNMAP || role == ROLE_CLOSE ||
           role == ROLE_CLOSE_RANGE;
}

bool role_is_for_descriptors(enum role role)
{
    return role >= ROLE_DUP && role <= ROLE_CLOSE_RANGE;
}

bool role_releases(enum role role)
{
    return role_only_releases(role) || role == ROLE_RESIZE || role == ROLE_REMAP;
}

/* perf numbers a function's further sites: "aligned_alloc_1". */
static void drop_site_number(struct span *name)
{
    struct span rest = *name;
    while (!span_is_empty(rest) && is_digit(rest.end[-1]))
        rest.end--;
    if (rest.end < name->end && span_drop_suffix(&rest, "_"))
        *name = rest;
}

static enum phase take_phase(struct span *name)
{
    if (span_drop_suffix(name, phase_suffixes[PHASE_OUT]))
        return PHASE_OUT;
    return span_drop_suffix(name, phase_suffixes[PHASE_RETURN]) ? PHASE_RETURN : PHASE_ENTRY;
}

static const struct classic_function *find_classic(const char *event_name, enum phase *phase)
{
    struct span name = span_of(event_name);
    drop_site_number(&name);
    bool is_return = span_drop_suffix(&name, "__return") || span_drop_suffix(&name, "_return");
    drop_site_number(&name);
    *phase = take_phase(&name);
    if (is_return)
        *phase = PHASE_RETURN;
    span_drop_prefix(&name, "__libc_");

    for (size_t i = 0; i < COUNT_OF(classic_functions); i++)
        if (span_equals(name, classic_functions[i].name))
            return &classic_functions[i];
    return NULL;
}

static bool parse_general_name(const char *event_name, struct meaning *meaning)
{
    const char *first = strstr(event_name, "__");
    const char *second = first ? strstr(first + 2, "__") : NULL;
    if (!second || first == event_name)
        return false;

    struct span role = {first + 2, second};
    meaning->phase = take_phase(&role);
    for (enum role candidate = ROLE_NONE + 1; candidate < ROLE_COUNT; candidate++)
        if (span_equals(role, role_names[candidate]))
            meaning->role = candidate;
    snprintf(meaning->resource, sizeof meaning->resource, "%.*s", (int)(first - event_name),
             event_name);
    snprintf(meaning->function, sizeof meaning->function, "%s", second + 2);
    return meaning->role != ROLE_NONE;
}

static bool applies(const struct meaning *meaning, enum operand operand)
{
    if (operand == OPERAND_FAILURE || operand == OPERAND_STACK_POINTER)
        return true;
    bool is_argument = operand < OPERAND_RESULT || operand == OPERAND_HEADER;
    return is_argument == (meaning->phase == PHASE_ENTRY) &&
           !(operand == OPERAND_FLAGS && meaning->role != ROLE_REMAP &&
             meaning->role != ROLE_CLOSE_RANGE);
}

static void match_fields(struct meaning *meaning, char *const *fields, size_t field_count)
{
    for (enum operand operand = 0; operand < OPERAND_COUNT; operand++) {
        meaning->fields[operand] = NO_FIELD;
        for (size_t i = field_count; applies(meaning, operand) && i-- > 0;)
            if (matches_any(fields[i], operand_names[operand]))
                meaning->fields[operand] = (int)i;
    }
    if (meaning->phase != PHASE_ENTRY && meaning->fields[OPERAND_RESULT] == NO_FIELD &&
        field_count > 0)
        meaning->fields[OPERAND_RESULT] = 0;
}

/* Unnamed fields follow the function's arguments, of which the size is always the last. */
static struct error *match_classic_arguments(struct meaning *meaning,
                                             const struct classic_function *classic,
                                             size_t field_count)
{
    for (enum operand operand = 0; operand <= OPERAND_ELEMENTS; operand++) {
        int *field = &meaning->fields[operand];
        if (!classic->fields[operand])
            *field = NO_FIELD;
        else if (*field == NO_FIELD && field_count < classic->arguments)
            return error_new("it lacks the field `%s`", classic->fields[operand]);
        else if (*field == NO_FIELD)
            *field = operand == OPERAND_SIZE ? (int)field_count - 1 : 0;
    }
    int size = meaning->fields[OPERAND_SIZE];
    if (size != NO_FIELD &&
        (size == meaning->fields[OPERAND_HANDLE] || size == meaning->fields[OPERAND_ELEMENTS]))
        return error_new("its size cannot be told from its other field; name it `%s`",
                         classic->fields[OPERAND_SIZE]);
    return NULL;
}

static bool is_needed(const struct meaning *meaning, enum operand operand)
{
    switch (operand) {
    case OPERAND_HANDLE:
        return role_releases(meaning->role) || meaning->role == ROLE_DUP;
    case OPERAND_LAST:
        return meaning->role == ROLE_CLOSE_RANGE;
    case OPERAND_CHOICE:
    case OPERAND_OTHER_CHOICE:
        return meaning->fields[OPERAND_SELECTOR] != NO_FIELD;
    case OPERAND_FIRST_END:
    case OPERAND_SECOND_END:
        return meaning->role == ROLE_PIPE;
    default:
        return false;
    }
}

static struct error *check_operands(const struct meaning *meaning)
{
    if (meaning->phase != PHASE_ENTRY && meaning->fields[OPERAND_RESULT] == NO_FIELD)
        return error_new("it lacks the returned value, `$retval`");
    for (enum operand operand = 0; operand < OPERAND_COUNT; operand++)
        if (meaning->fields[operand] == NO_FIELD && applies(meaning, operand) &&
            is_needed(meaning, operand))
            return error_new("it lacks the field `%s`", operand_names[operand][0]);
    return NULL;
}

struct error *meaning_of_event(const char *name, bool is_return, char *const *fields,
                               size_t field_count, struct meaning *meaning)
{
    *meaning = (struct meaning){0};
    const struct classic_function *classic = find_classic(name, &meaning->phase);
    if (classic) {
        meaning->role = classic->role;
        snprintf(meaning->resource, sizeof meaning->resource, HEAP_RESOURCE);
        snprintf(meaning->function, sizeof meaning->function, "%s",
                 classic->same_as ?: classic->name);
    } else if (!parse_general_name(name, meaning)) {
        return NULL;
    }
    meaning->is_free = meaning->role == ROLE_RELEASE && starts_with(meaning->function, "free");
    if (is_return)
        meaning->phase = PHASE_RETURN;
    if (meaning->phase != PHASE_ENTRY && !role_has_return(meaning->role)) {
        meaning->role = ROLE_NONE;
        return NULL;
    }

    match_fields(meaning, fields, field_count);
    if (classic && meaning->phase == PHASE_ENTRY)
        TRY(match_classic_arguments(meaning, classic, field_count));
    return check_operands(meaning);
}

void make_identifier(const char *text, char *identifier, size_t size)
{
    size_t length = 0;
    for (; *text && length + 1 < size; text++) {
        if (isalpha((unsigned char)*text) || (length > 0 && is_digit(*text)))
            identifier[length++] = *text;
        else if (length > 0 && identifier[length - 1] != '_')
            identifier[length++] = '_';
    }
    if (length > 0 && identifier[length - 1] == '_')
        length--;
    identifier[length] = '\0';
}

void meaning_event_name(const char *resource, enum role role, enum phase phase,
                        const char *function, char name[EVENT_NAME_SIZE])
{
    enum phase classic_phase;
    const struct classic_function *classic = find_classic(function, &classic_phase);
    if (classic && classic->role == role && strcmp(classic->name, function) == 0 &&
        strcmp(resource, HEAP_RESOURCE) == 0) {
        snprintf(name, EVENT_NAME_SIZE, "%s%s", function, phase_suffixes[phase]);
        return;
    }

    /* A name that had to change gets a hash, so that it stays distinct. Every phase cuts it alike.
     */
    enum {
        HASH_ROOM = 5,
        ROLE_ROOM = sizeof "__acquire_ret__"
    };
    char short_name[EVENT_NAME_SIZE];
    make_identifier(function, short_name,
                    EVENT_NAME_SIZE - strlen(resource) - ROLE_ROOM - HASH_ROOM);
    AUTO_FREE char *whole =
        must_format("%s__%s%s__%s", resource, role_names[role], phase_suffixes[phase], short_name);
    if (strcmp(short_name, function) != 0)
        must_append(&whole, "_", "%04x",
                    (unsigned)(hash_bytes(function, strlen(function)) & 0xffff));
    snprintf(name, EVENT_NAME_SIZE, "%s", whole);
}

const char *meaning_field_name(const char *event_name, enum operand operand)
{
    enum phase phase;
    const struct classic_function *classic = find_classic(event_name, &phase);
    if (classic && operand == OPERAND_RESULT)
        return "arg1";
    if (classic && operand <= OPERAND_ELEMENTS && classic->fields[operand])
        return classic->fields[operand];
    return operand_names[operand][0];
}

bool meaning_is_frequent(const char *event_name)
{
    enum phase phase;
    const struct classic_function *classic = find_classic(event_name, &phase);
    return classic && strcmp(classic->name, "malloc") == 0;
}
