/* Every number that a verdict turns on, with its reason. docs/internals/verdicts.md has the rules.
 *
 * A curve's span runs from its first rise to its last, a gap lies between two rises, and its rest
 * is the time since the last. Times are on the active clock. A SHARE is a part of something, and a
 * FACTOR a multiple of it. */
#pragma once

#include "account/thresholds.h"
#include "base/allocators.h"
#include "base/units.h"

/* clang-format off */

/* Which survivors are old (verdict.c) */
#define OLD_AGE_FACTOR       1.5  /* of the longest freed life: the next may be a little longer */
#define LONGEST_LIFE_SHARE   0.25 /* of the site's time: with longer lives too few get old */
#define COLLECTING_SHARE     (1 / 3.0) /* of the growth's time: frees over less may be one sweep */
#define GARBAGE_LIFE_SHARE   0.01 /* of the active time: a collector that quick would have run again */

/* What is left out of a curve (curve.c) */
#define EXCEPTIONAL_GAP_SHARE 0.25 /* of the span: such a gap parts two stories */
#define ORDINARY_GAP_SHARE   (1 / 12.0) /* unless another is this long: then it is their pace */
#define STRAGGLERS_SHARE     0.05 /* of all gains: a few late ones do not make a full cache grow */
#define LAST_GAINS_SHARE     0.02 /* of the later gains: a last trickle does not either */
#define FLOOR_WINDOWS        32   /* a spike shorter than one of these leaves the floor alone */
#define FLOOR_NOISE_FACTOR   1.5  /* of its deepest fall: garbage may await a larger collection */

/* Whether the rises make a pattern */
#define MIN_RISES            4    /* three gaps are the fewest that can be alike */
#define MANY_RISES           8    /* from here on they need not be evenly spaced */
#define TWO_GAPS_SHARE       0.8  /* of the span: with so much in two gaps, it is three episodes */
#define UNEVEN_BLOCKS_FACTOR 2    /* the longest gap against the third: timers come late */
#define UNEVEN_BYTES_FACTOR  4.5  /* likewise: a doubling buffer waits twice as long each time */
#define SHORTEST_PATTERN     (10 * MILLISECOND) /* any quick loop is evenly spaced */

/* Whether it lasted, and goes on */
#define BRIEF_SHARE          0.1  /* of the active time: briefer is an episode, younger recent */
#define LASTING_SPAN         SECOND /* enough where a heartbeat stretches the active time */
#define IDLE_WORK_SHARE      0.02 /* of the work: a heartbeat does no more */
#define LAST_GAP_FACTOR      2.25 /* a rest is normal for a buffer whose next wait is double */
#define USUAL_GAP_FACTOR     3    /* of the second-longest gap: normal for random arrivals */
#define PAUSED_REST_SHARE    0.12 /* of the span: less is what a program takes to exit */
#define STOPPED_REST_SHARE   0.2  /* of the span: after more, it has filled and not just paused */
#define PRELUDE_GAP_FACTOR   1.25 /* of an earlier long gap: so long a rest may end as that did */

/* Whether it is fading, by its gain in each third of the span */
#define BIG_START_FACTOR     2    /* the first third against the others: a fill, then a trickle */
#define DENSE_RISES          16   /* such a trickle is a leak if it rose this often */
#define DENSE_BYTES_SHARE    0.8  /* and its bytes kept this much of their pace; */
#define REGULAR_GAP_FACTOR   1.1  /* or if its gaps are this alike, as a timer's are */
#define KEPT_PACE_SHARE      0.6  /* of the third before: a leak varies this much with the load */
#define DIED_DOWN_SHARE      (1 / 6.0) /* the last third against the first: a cache that is full */
#define SMOOTH_GAP_SHARE     0.1  /* of the span: among longer gaps, a decline is often chance */
#define DECLINE_SIGMAS       3    /* of a Poisson count: so is a smaller decline */

/* What a rate leaves out (curve.c, growth.c) */
#define BIG_STEP_HALVES      3    /* of the largest later rise: a larger one is a warm-up */
#define BURST_GAP_SHARE      0.025 /* of the span: a longer gap ends the first burst */
#define SAME_KIND_FACTOR     2    /* of the later blocks' size: smaller early ones are the same */
#define YOUNG_LEAK_FACTOR    1.1  /* of its rate: how much of the young blocks the leak may claim */
#define LATE_START_SHARE     0.02 /* of the cycles: a leak that missed more uses its own */
#define LATE_START_RISES     1.5  /* and more than it takes to rise this often */
#define SAME_RATE_SHARE      0.02 /* within this, the figure for all cycles is the more exact */

/* Why a site is level (verdict.c) */
#define FULL_COUNT_SHARE     0.01 /* of its most blocks: within this, a cache's count has settled */
#define SETTLED_SHARE        0.5  /* of the span: bytes rising for longer since are no drift */
#define MANY_FREES           10   /* fewer show no turnover */
#define HELD_PER_FREE        4    /* nor do frees that are fewer still against the blocks held */
#define BUSY_GAP             (MILLISECOND / 20) /* the pace of a thread that never waits */
#define BUSY_REST_SHARE      0.2  /* of the active time: such a run is over if this much followed */
#define FEW_BLOCKS           4    /* a runtime, or a process's start, keeps fewer at one site */

/* What else could explain growth */
#define ONE_PROCESS_SHARE    0.25 /* of the births' time: if none lived longer, none grows */
#define JOB_WORK_SHARE       0.5  /* of the time: a service spends more of it waiting for work */
#define MISSING_FREES_SHARE  0.5  /* of the blocks held: so many unseen frees undo the evidence */

/* Whether there is enough of it (verdict.c) */
#define BURST_SPAN           (100 * MILLISECOND) /* one call of a function may take so long */
#define FEW_SURVIVORS        24   /* fewer are common in a warm-up, and need more time: */
#define FEW_UNEVEN_SPAN      (10 * SECOND) /* this much, */
#define FEW_EVEN_SPAN        (3 * SECOND)  /* or this much for under half as many, evenly spaced */
#define EVEN_GAP_FACTOR      1.5  /* the longest gap against the third */

/* Whether something that chance would bring is absent (cause/sizes.c, cause/lockstep.c) */
#define TELLING_COUNT        12   /* where so many are expected, none come once in 100,000 times */
#define SPARED_SHARE         0.125 /* of those expected: a few exceptions are allowed */

/* Which sites make a pool (cause/pace.c, cause/pools.c) */
#define MAJOR_MEMBER_SHARE   0.08 /* of the pool: less is lost in the noise of its curve */
#define CROWD_TIME_SHARE     0.25 /* of the pool's time: holds a step even of the rarest leak */
#define CROWD_PACE_FACTOR    2.5  /* of the pace at other times: more is start-up, or a table */
#define FEW_COPIES           4    /* a compiler or a JIT makes no more of one stack */
#define MIXED_POOL_BLOCKS    64   /* unlike sites must show this many blocks, */
#define MIXED_POOL_TIME_SHARE 0.5 /* over this much of the active time */
#define RECURRING_SHARE      0.25 /* and this many of them must allocate again later */
#define WARM_UP_SPAN         (120 * SECOND) /* a JVM may compile and size its heap for so long */

/* What older frees account for (cause/replacement.c) */
#define ONGOING_THIRD_SHARE  0.08 /* of them in each third: random eviction fades about so much */
#define VACANCIES_SHARE      0.5  /* of a site's blocks: a neighbour takes fewer by chance */
#define REPLACED_BYTES_MARGIN 0.25 /* sizes in the allocator differ from those asked for */
#define REPLACED_COUNT_MARGIN 0.1 /* counts differ only at the ends of the trace */
#define REPLACED_SHARE       0.75 /* of the growth: the rest may be chance in the sizes */
#define PARTLY_REPLACED_SHARE 0.15 /* of the growth: less may be another site's by rights */

/* Which sites make a finding (cause/grouping.c, cause/lockstep.c) */
#define MANY_CALLERS         8    /* so many that all leak do not each have a bug */
#define NEAR_BIRTHS_SHARE    0.25 /* of the distance that chance would give */
#define LONGEST_STEP         MILLISECOND /* within an operation; more is probably a wait */
#define DELAY_SPREAD_SHARE   0.5  /* of the delay, between its quartiles: chance gives twice that */
#define ORDER_SPREAD_SHARE   0.25 /* likewise, of the number of blocks in between */

/* What must not pass as "not growing" (cause/suspects.c) */
#define LARGE_HANDLES        16   /* once a minute, that is the usual limit in an hour */
#define RARE_PERIOD          (60 * SECOND) /* timers that are slower than this are not guessed at */

/* What a scan shows (reach/) */
#define STRAY_HOLDER_SHARE   0.1  /* of the bytes: stale words may keep that much */
#define RARE_VARIANT_SHARE   0.05 /* of a kind's blocks: more that differ a little are something else */
#define VARIED_KINDS         4    /* of blocks at a site: it makes others that the trace has not seen */

/* What two scans show (reach/between.c) */
#define LEVEL_SHARE          0.25 /* of the growth that the trace implies: less is none */
#define STALLED_FACTOR       1.5  /* of what was traced: little more came in the long wait after it */
#define COMPARED_SHARE       0.75 /* of a site's bytes must be in processes that were scanned twice */
#define BATCH_AGE_SHARE      0.05 /* of a process's life: a leak would have begun before that */
#define SMALL_HOLDER_BYTES   (16 * KIB) /* an old leak has gathered more, and a new one matters only */
#define SMALL_HOLDER_RATE    256  /* from so many bytes a second on: 21 MiB a day */
#define SAME_GAIN_SHARE      0.15 /* within this of the scans' figure, the trace's is the more exact */

/* What samples can show (sampled/) */
#define FEW_SAMPLES          8    /* with fewer, the 95% interval spans more than a factor of 4 */
#define AMPLE_SAMPLES        64   /* with so many, chance does not make a steady curve level off */
#define RESTING_CHANCE       1e-5 /* with fewer, a rest must be this unlikely for a leak */
#define NEARLY_EXACT_SHARE   0.1  /* of the bytes seen: with less unseen, the samples are the blocks */
#define MAIN_FORK_SHARE      0.8  /* of a function's samples: beside such a callee, the rest are strays */
#define UNLIKE_FORKS_FACTOR  4    /* between the blocks of two sites: so few samples differ less by chance */
#define OUTGROWN_FACTOR      1.25 /* of memory's growth: a leak may fill some free space too */
#define SURELY_OLDER_FACTOR  2    /* of the unsampled blocks: less that is older is lost in their noise */
#define UNSAMPLED_FACTOR     5    /* of the interval: so many bytes have no sample once in 150 times */

/* Whether the rises have a period (rhythm.c) */
#define MIN_INTERVALS        3    /* two are often alike by chance */
#define REGULAR_SHARE        0.75 /* of the intervals: the others are missed or late beats */
#define REGULAR_TIME_SHARE   0.6  /* of the time: else the rhythm is that inside a burst */
/* How far off the median one may be. Timers come late, but a few are roughly alike by chance. */
#define JITTER_SHARE(intervals) ((intervals) < 8 ? 0.05 : (intervals) < 32 ? 0.2 : 0.35)

/* What the first screen remarks on (overview/, report/words/) */
#define LATE_SHARE           0.25 /* of the active time: a sawtooth has a low in this last part */
#define FREED_LAST_SHARE     0.2  /* of the peak: less, freed at the end, is ordinary clean-up */
#define FREED_LAST_BYTES     (4 * KIB) /* as is a stdio buffer */
#define FREED_LAST_HANDLES   4    /* or the standard streams */
#define SHORT_TRACE          (30 * SECOND) /* many caches take longer to fill */
#define LONGER_FACTOR        5    /* of a trace that could not tell: less would show little more */
#define COLLECTOR_SECONDS    300  /* a full collection may be minutes away */
/* clang-format on */
