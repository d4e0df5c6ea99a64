/* libdwfl has a client too, but it neither checks what arrives nor asks for the files that dwz
 * shares. The library is loaded on demand: with curl behind it, it would slow every start.
 *
 * It reads its list of servers from the environment at each request, and has no other way to be
 * given one. */
#include "elf/debuginfod.h"

#include "base/io/file.h"
#include "base/io/parallel.h"
#include "base/span.h"
#include "base/table.h"
#include "base/units.h"

#include <dlfcn.h>
#include <elfutils/debuginfod.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

/* The library calls back about once a second, so each wait may be that much longer. */
#define LONGEST_SILENCE (6 * SECOND)
#define ROLL_CALL_SILENCE (SECOND / 2)
#define UNNOTICED_WAIT (SECOND / 2) /* of all requests together */
#define WATCHING_PERIOD (100 * MILLISECOND)

#define LIBRARY_FUNCTION(name) ((__typeof__(name) *)dlsym(library, #name))

static void *library;
static bool is_unavailable;
static debuginfod_reporter *report;
static nanoseconds waited;

struct request {
    enum served_file kind;
    const struct build_id *id;
    const char *module; /* NULL once the request has been reported, or if it is not to be */
    nanoseconds timeout, start, last_progress;
    _Atomic nanoseconds last_call_back;
    long received;
    bool met_silence;
    debuginfod_client *client;
    int result;
};

void debuginfod_report_to(debuginfod_reporter *reporter)
{
    report = reporter;
}

/* Not called for a file that is in the library's cache. Returns whether to give up. */
static int watch_progress(debuginfod_client *client, long received, long total)
{
    (void)total;
    struct request *request = LIBRARY_FUNCTION(debuginfod_get_user_data)(client);
    request->last_call_back = time_now();

    /* Until a server begins to send, the number merely counts these calls. */
    if (LIBRARY_FUNCTION(debuginfod_get_url)(client) && received != request->received) {
        request->received = received;
        request->last_progress = time_now();
    }
    request->met_silence = time_now() - request->last_progress > request->timeout;
    return request->met_silence;
}

/* The library takes a request that we gave up for a "no", and leaves an empty file in its cache
 * that would hide the real one, from gdb too. It does not say which of these folders it uses. */
static void erase_false_refusal(const struct request *request)
{
    static const char *const caches[][2] = {{DEBUGINFOD_CACHE_PATH_ENV_VAR, "."},
                                            {"XDG_CACHE_HOME", "debuginfod_client"},
                                            {"HOME", ".cache/debuginfod_client"},
                                            {"HOME", ".debuginfod_client_cache"}};
    for (size_t i = 0; i < COUNT_OF(caches); i++) {
        const char *root = getenv(caches[i][0]);
        AUTO_FREE char *path =
            must_format("%s/%s/%s/%s", root ?: "", caches[i][1], build_id_format(request->id).text,
                        request->kind == SERVED_BINARY ? "executable" : "debuginfo");
        struct stat status;
        if (root && lstat(path, &status) == 0 && status.st_size == 0)
            unlink(path);
    }
}

static void *find_file(void *context)
{
    struct request *request = context;
    request->result =
        (request->kind == SERVED_BINARY ? LIBRARY_FUNCTION(debuginfod_find_executable)
                                        : LIBRARY_FUNCTION(debuginfod_find_debuginfo))(
            request->client, request->id->bytes, request->id->size, NULL);
    LIBRARY_FUNCTION(debuginfod_end)(request->client);
    return NULL;
}

static void report_waiting(struct request *request)
{
    if (request->module && report && waited + (time_now() - request->start) > UNNOTICED_WAIT) {
        report("asking debuginfod for %s%s",
               request->kind == SERVED_DEBUG_FILE ? "the debug file of " : "", request->module);
        request->module = NULL;
    }
}

/* Newer releases do not call back until a server answers, so their thread has to be ended. */
static void wait_for_finder(struct request *request, pthread_t finder)
{
    while (!join_within(finder, WATCHING_PERIOD)) {
        report_waiting(request);
        if (request->last_call_back + request->timeout + SECOND < time_now())
            pthread_cancel(finder);
    }
}

static int ask(struct request *request)
{
    request->client = LIBRARY_FUNCTION(debuginfod_begin)();
    if (!request->client)
        return -1;
    LIBRARY_FUNCTION(debuginfod_set_user_data)(request->client, request);
    LIBRARY_FUNCTION(debuginfod_set_progressfn)(request->client, watch_progress);
    request->last_call_back = request->start = request->last_progress = time_now();
    request->result = -ETIME;
    pthread_t finder;
    if (pthread_create(&finder, NULL, find_file, request) == 0)
        wait_for_finder(request, finder);
    waited += time_now() - request->start;
    int result = request->result;
    request->met_silence |= result == -ETIME; /* DEBUGINFOD_TIMEOUT may be shorter than ours */
    if (result < 0 && request->met_silence)
        erase_false_refusal(request);
    return MAX(result, -1);
}

/* Asks for a file that nobody has. The library remembers a "no" by its id, whoever said it, so each
 * server gets an id of its own. */
static bool answers(const char *server)
{
    uint64_t words[] = {hash_bytes(server, strlen(server)), time_now()};
    struct build_id id = build_id_from(words, sizeof words);
    struct request request = {.id = &id, .timeout = ROLL_CALL_SILENCE};
    setenv(DEBUGINFOD_URLS_ENV_VAR, server, true);
    AUTO_CLOSE int descriptor = ask(&request);
    return !request.met_silence;
}

/* The library asks all servers at once, and does not say which of them it was waiting for. */
static void drop_silent_servers(void)
{
    AUTO_FREE char *all = must_strdup(getenv(DEBUGINFOD_URLS_ENV_VAR));
    AUTO_FREE char *kept = NULL;
    AUTO_FREE char *silent = NULL;
    struct span rest = span_trim(span_of(all));
    bool has_several = span_find(rest, " ");
    while (!span_is_empty(rest)) {
        struct span word = span_take_word(&rest);
        AUTO_FREE char *server = span_copy(word);
        must_append(has_several && answers(server) ? &kept : &silent, " ", "%s", server);
    }
    /* If all answer now, the one that stalled cannot be told from the others. */
    setenv(DEBUGINFOD_URLS_ENV_VAR, silent && kept ? kept : "", true);
    if (report)
        report("debuginfod at %s does not answer, and is not asked again; names and lines may be "
               "missing",
               silent ?: all);
}

int debuginfod_fetch(enum served_file kind, const struct build_id *id, const char *module)
{
    const char *servers = getenv(DEBUGINFOD_URLS_ENV_VAR);
    if (!servers || !*servers || id->size == 0 || is_unavailable)
        return -1;
    library = library ?: dlopen(DEBUGINFOD_SONAME, RTLD_LAZY);
    /* The youngest of the functions that we use. */
    if (!library || !LIBRARY_FUNCTION(debuginfod_get_url)) {
        is_unavailable = true;
        if (report)
            report("DEBUGINFOD_URLS is ignored, because " DEBUGINFOD_SONAME " is missing or too "
                   "old, or this is the one-file build; names and lines may be missing");
        return -1;
    }

    struct request request = {kind, id, module, .timeout = LONGEST_SILENCE};
    int descriptor = ask(&request);
    if (descriptor < 0 && request.met_silence)
        drop_silent_servers();
    return descriptor;
}
