/* What an event means. A trace holds the names of events and fields but not what was probed, so
 * the names carry the meaning, and this is the one place that makes and reads them:
 *
 *     malloc, malloc_ret, free, ...           the heap, under the names of the classic recipe
 *     RESOURCE__ROLE[_ret|_out]__FUNCTION     everything else
 *
 * The names are part of the recording format: add to them, never change them. */
#pragma once

#include "base/call.h"
#include "base/error.h"

enum {
    EVENT_NAME_SIZE = 64,
    RESOURCE_NAME_MAX = 24,
    NO_FIELD = -1
};

/* The resource of the events that describe the target rather than its blocks. */
#define OWN_RESOURCE "perfleak"

struct meaning {
    enum role role; /* ROLE_NONE for somebody else's event */
    enum phase phase;
    char resource[EVENT_NAME_SIZE];
    char function[EVENT_NAME_SIZE];
    bool is_free; /* free or a variant such as free_sized, not operator delete or sdallocx */
    int fields[OPERAND_COUNT]; /* each operand's index among the event's fields, or NO_FIELD */
};

/* Fails for an allocator's event that lacks a field it needs. */
struct error *meaning_of_event(const char *name, bool is_return, char *const *fields,
                               size_t field_count, struct meaning *meaning) MUST_CHECK;

/* The inverse. Characters that an event's name cannot hold are replaced. */
void meaning_event_name(const char *resource, enum role role, enum phase phase,
                        const char *function, char name[EVENT_NAME_SIZE]);
const char *meaning_field_name(const char *event_name, enum operand operand);
/* Whether a program is likely to acquire most of its blocks there. So far that is only malloc. */
bool meaning_is_frequent(const char *event_name);

const char *role_name(enum role role);
bool role_has_return(enum role role);
/* Whether its return yields a block, and so deserves a stack. */
bool role_acquires(enum role role);
/* Whether missing its entry could make a false leak. */
bool role_releases(enum role role);
bool role_only_releases(enum role role);
/* Whether its handles are ints, of which -1 is none and 0 is one. */
bool role_is_for_descriptors(enum role role);

/* Letters, digits and single underscores, as a resource's name must be; `size` includes the NUL. */
void make_identifier(const char *text, char *identifier, size_t size);
