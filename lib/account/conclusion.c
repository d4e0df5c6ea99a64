#include "account/conclusion.h"

#include "account/closing.h"
#include "account/past/rates.h"
#include "account/thresholds.h"

#include <math.h>

/* The rows that a rule may lead with. */
enum lead {
    LEAD_LARGEST,
    LEAD_FASTEST,
    LEAD_PILING,
    LEAD_SUSPECT,
    LEAD_COUNT
};

struct facts {
    const struct account_row *rows[LEAD_COUNT];
    double piling_rate;
    double growth; /* a few stray pages are none, beside a slow leak */
};

static struct facts find_facts(const struct account *account)
{
    struct facts facts = {0};
    const struct account_row **rows = facts.rows;
    double other_blocks = 0;
    ARRAY_FOR_EACH(row, &account->rows) {
        if (!rows[LEAD_LARGEST] || row->bytes > rows[LEAD_LARGEST]->bytes)
            rows[LEAD_LARGEST] = row;
        if (!rows[LEAD_FASTEST] && (row->kind != ROW_FILES || !account->files_are_level))
            rows[LEAD_FASTEST] = row;
        rows[LEAD_PILING] = rows[LEAD_PILING] ?: row->piles_up ? row : NULL;
        rows[LEAD_SUSPECT] = rows[LEAD_SUSPECT] ?: row->is_suspect ? row : NULL;
        facts.piling_rate += row->piles_up ? row->rate : 0;
        other_blocks += !row->piles_up && row->gained_bytes > 0 ? fmax(row->rate, 0) : 0;
    }
    const double rest = (account->rate - facts.piling_rate) * to_seconds(account->span);
    facts.growth = facts.piling_rate +
                   (rest >= STRAY_BYTES ? account->rate - facts.piling_rate : other_blocks);
    return facts;
}

static void choose_rule(struct conclusion *conclusion, const struct facts *facts,
                        struct watch_extent extent, double room)
{
    const struct account *account = &conclusion->account;
    const struct account_row *fastest = facts->rows[LEAD_FASTEST];
    const enum direction direction = account->trend.direction;
    const bool is_other = fastest && !fastest->piles_up && !extent.is_job;
    /* Copying comes to an end by itself, so a slower leak matters more. */
    const bool is_finite = is_other && fastest->kind == ROW_COPIED;
    const bool outgrows_leaks = is_other && direction == DIRECTION_RISING &&
                                (is_finite ? STEADY_SHARE : 1) * fastest->rate > facts->piling_rate;
    const bool may_outgrow_leaks =
        outgrows_leaks ? fastest->is_suspect
                       : is_other && direction == DIRECTION_UNEVEN && conclusion->has_leak &&
                             MINOR_SHARE * fastest->rate > facts->piling_rate;
    const bool has_risen =
        direction == DIRECTION_UNEVEN ||
        (direction == DIRECTION_UNKNOWN && account->rate * to_seconds(account->span) >= STEP_BYTES);
    const bool is_short = extent.is_too_short ||
                          (extent.watched < SHORTEST_WATCH && !extent.saw_whole_work) ||
                          conclusion->hidden_rate * URGENT_SECONDS > room;
    /* clang-format off */
    const struct {
        bool holds;
        enum state state;
        enum lead lead;
    } rules[GROUND_COUNT] = {
        [GROUND_NO_TIMES]       = {extent.lacks_times,                    STATE_UNDECIDED, LEAD_LARGEST},
        [GROUND_ONE_SCAN]       = {extent.watched == 0 && account->is_kernels, STATE_UNDECIDED, LEAD_LARGEST},
        [GROUND_JOB]            = {extent.is_job && !conclusion->has_leak, STATE_UNDECIDED, LEAD_LARGEST},
        [GROUND_LARGER_SUSPECT] = {may_outgrow_leaks,                     STATE_UNDECIDED, LEAD_FASTEST},
        [GROUND_OTHER_CAUSE]    = {outgrows_leaks,                        STATE_GROWTH,    LEAD_FASTEST},
        [GROUND_PILES_UP]       = {facts->rows[LEAD_PILING] != NULL,      STATE_LEAK,      LEAD_PILING},
        [GROUND_SUSPECT]        = {facts->rows[LEAD_SUSPECT] != NULL,     STATE_UNDECIDED, LEAD_SUSPECT},
        [GROUND_UNEVEN]         = {has_risen && fastest,                  STATE_UNDECIDED, LEAD_FASTEST},
        [GROUND_OTHER_RESOURCE] = {extent.another_resource_leaks,         STATE_UNDECIDED, LEAD_LARGEST},
        [GROUND_INCOMPLETE]     = {extent.is_incomplete,                  STATE_UNDECIDED, LEAD_LARGEST},
        [GROUND_TOO_SHORT]      = {is_short,                              STATE_UNDECIDED, LEAD_LARGEST},
        [GROUND_LEVEL]          = {true,                                  STATE_STEADY,    LEAD_LARGEST},
    };
    /* clang-format on */
    enum ground ground = 0;
    while (!rules[ground].holds)
        ground++;
    conclusion->ground = ground;
    conclusion->state = rules[ground].state;
    conclusion->row = facts->rows[rules[ground].lead];
    const struct account_row *row = conclusion->row;
    conclusion->share = rules[ground].lead != LEAD_LARGEST && row->rate > 0
                            ? row->rate / fmax(row->rate, facts->growth)
                            : NAN;
}

/* Pages of files can be dropped, and garbage collected. Shared memory and copies end where their
 * mappings do. */
static bool is_bounded(const struct conclusion *conclusion, double room)
{
    const enum row_kind kind = conclusion->row->kind;
    return kind == ROW_FILES || (kind == ROW_COLLECTOR && conclusion->row->holder) ||
           (kind == ROW_SHARED && !conclusion->account.has_more_addresses) ||
           (kind == ROW_COPIED && conclusion->account.copyable < room);
}

/* The limit is reached at the top of a swing. */
static void find_times(struct conclusion *conclusion, double room, double rate)
{
    const struct course *course = &conclusion->account.course;
    conclusion->seconds_to_limit = fmax(room - course->below_peak, 0) / rate;
    if (course->shape == COURSE_UNKNOWN)
        return;
    const double spread = course_rises(course) ? course->spread : UNKNOWN_SPREAD;
    conclusion->soonest = fmax(room - fmax(course->swing, course->below_peak) - course->wobble, 0) /
                          rate / (1 + spread);
    conclusion->latest = (room + course->wobble) / rate / (1 - spread);
}

static void forecast(struct conclusion *conclusion, const struct readings *readings, double rate)
{
    conclusion->seconds_to_limit = conclusion->soonest = conclusion->latest = NAN;
    if (readings->list.count == 0)
        return;
    const struct reading *first = readings->list.items;
    const struct reading *last = ARRAY_LAST(&readings->list);
    const double room = readings_room(readings);
    const bool grows = (conclusion->state == STATE_LEAK || conclusion->state == STATE_GROWTH) &&
                       rate > 0 && !is_bounded(conclusion, room);
    double address_rate = 0;
    if (conclusion->account.has_more_addresses && last->time > first->time)
        address_rate = (double)(first->addresses.room - last->addresses.room) /
                       to_seconds(last->time - first->time);
    /* A heap takes addresses in steps, and may have taken none meanwhile. */
    address_rate = fmax(address_rate, rate);
    const double address_room = (double)last->addresses.room;
    const bool addresses_end_first =
        last->addresses.limit < UINT64_MAX && readings->limit_kind != LIMIT_GIVEN &&
        (grows ? address_room / address_rate < room / rate : address_room < room);
    conclusion->limit_kind = addresses_end_first ? LIMIT_ADDRESSES : readings->limit_kind;
    conclusion->limit = addresses_end_first ? last->addresses.limit : readings->memory.limit;
    if (grows)
        find_times(conclusion, addresses_end_first ? address_room : room,
                   addresses_end_first ? address_rate : rate);
}

void conclude_from_account(struct conclusion *conclusion, const struct readings *readings,
                           struct watch_extent extent)
{
    const struct account *account = &conclusion->account;
    const struct facts facts = find_facts(account);
    extent.watched = conclusion->watched = MAX(extent.watched, account->span);
    conclusion->has_leak = facts.rows[LEAD_PILING] != NULL;
    const double hidden = fmin(account->trend.direction ? account->trend.hidden : STEP_BYTES,
                               extent.saw_every_block ? STEP_BYTES : INFINITY);
    conclusion->hidden_rate = account->span > 0 ? hidden / to_seconds(account->span) : NAN;
    choose_rule(conclusion, &facts, extent, readings_room(readings));
    conclusion->ending = readings->ending;
    forecast(conclusion, readings, extent.has_ended || readings->ending.is_oom ? 0 : facts.growth);
}

void conclude_from_scans(struct conclusion *conclusion, const struct scan_change *change,
                         const struct readings *readings)
{
    *conclusion = (struct conclusion){0};
    struct account *account = &conclusion->account;
    account_open(account, &(struct account_sources){change, .readings = readings});
    if (change->latest.result.is_traced_only)
        account_outside(account)->rate += account_missing_rate(account);
    account_close(account, false);
    conclude_from_account(conclusion, readings,
                          (struct watch_extent){.is_incomplete = change_falls_short(change)});
}

void conclude_from_past(struct conclusion *conclusion, const struct scan_change *change,
                        const struct readings *readings, const struct past *past)
{
    *conclusion = (struct conclusion){0};
    struct account *account = &conclusion->account;
    account_open(account, &(struct account_sources){change, .readings = readings});
    take_rates_from_past(account, past, readings);
    account_close(account, false);
    const size_t count = readings->list.count;
    conclude_from_account(
        conclusion, readings,
        (struct watch_extent){
            count > 0 ? readings->list.items[count - 1].time - readings->list.items->time : 0,
            .is_incomplete = change_falls_short(change), .is_too_short = count < LEAST_LEVELS,
            .has_ended = readings->ending.pid != 0});
}

void conclusion_deinit(struct conclusion *conclusion)
{
    account_deinit(&conclusion->account);
}

const char *state_name(enum state state)
{
    static const char *const names[] = {"undecided", "leak", "growth", "steady"};
    return names[state];
}
