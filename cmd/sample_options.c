#include "sample_options.h"

#include "base/span.h"
#include "command.h"
#include "report/words/sampling_words.h"

enum {
    OPTION_SAMPLE = 640,
    OPTION_SIZE
};

static const struct argp_option options[] = {
    {"sample", OPTION_SAMPLE, "BYTES", 0,
     "trace one allocation in about so many bytes, such as 512K, and estimate the rest", 0},
    {"size", OPTION_SIZE, "N|MIN-MAX", 0, "trace every block of these sizes, and no other", 0},
    {0},
};

static void parse_sizes(const struct argp_state *state, const char *text, struct sampling *sampling)
{
    struct span rest = span_of(text);
    AUTO_FREE char *smallest = span_copy(span_take_until(&rest, '-'));
    AUTO_FREE char *largest = strchr(text, '-') ? span_copy(rest) : must_strdup(smallest);
    sampling->has_sizes = true;
    if (!parse_size(smallest, &sampling->smallest) || !parse_size(largest, &sampling->largest) ||
        sampling->smallest > sampling->largest || sampling->largest > INT64_MAX)
        argp_error(state, "--size needs a size, or two such as 41-56, not `%s`", text);
}

static void check_combination(const struct argp_state *state, const struct probe_request *request)
{
    const struct sampling *sampling = &request->sampling;
    if (sampling->interval > 0 && sampling->has_sizes)
        argp_error(state, "give either --sample or --size");
    bool traces_more = request->pairs.count > 0;
    ARRAY_FOR_EACH(set, &request->sets)
        traces_more |= strcmp(*set, HEAP_RESOURCE) != 0;
    if (sampling_is_on(sampling) && (traces_more || request->sets.count > 1))
        argp_error(state, "--sample and --size trace only the heap, so --probes and --pair need a "
                          "recording of their own");
}

static error_t parse_option(int key, char *value, struct argp_state *state)
{
    struct probe_request *request = state->input;
    struct sampling *sampling = &request->sampling;
    switch (key) {
    case OPTION_SAMPLE:
        warn_if_repeated("--sample", sampling->interval > 0);
        sampling->interval = option_size(state, "--sample", value, 1, LONGEST_INTERVAL);
        break;
    case OPTION_SIZE:
        warn_if_repeated("--size", sampling->has_sizes);
        parse_sizes(state, value, sampling);
        break;
    case ARGP_KEY_END:
        check_combination(state, request);
        break;
    default:
        return ARGP_ERR_UNKNOWN;
    }
    return 0;
}

const struct argp sample_options = {.options = options, .parser = parse_option};

void announce_sampling(const struct probe_request *request)
{
    if (!sampling_is_on(&request->sampling))
        return;
    AUTO_FREE char *choice = describe_sampling(&request->sampling);
    say("tracing %s: this changes the allocator's code in the target, until the recording ends",
        choice);
}
