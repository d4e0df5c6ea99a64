#include "scan/result/paths.h"

enum {
    LEAST_SHARE = 10, /* a path goes on while it leads to one part in so many of the bytes */
    STEPS_BEFORE_GAP = 2,
};

#define MIXED_KIND NO_ID

/* The sums of one node, or of several that are shown as one step. */
struct sums {
    struct scan_step step;
    uint64_t total;                     /* in bytes, with all below */
    uint64_t group_bytes, member_bytes; /* behind the step's `group` and `member` */
    uint32_t kind;
    uint32_t first_child, next_sibling; /* 0 for none, since node 0 is a root */
};

typedef ARRAY(struct sums) sums_array;

static void add_sums(struct sums *sums, const struct sums *more)
{
    struct scan_step *step = &sums->step;
    step->min_size =
        step->amount.blocks ? MIN(step->min_size, more->step.min_size) : more->step.min_size;
    step->max_size = MAX(step->max_size, more->step.max_size);
    if (more->group_bytes > sums->group_bytes || step->amount.blocks == 0) {
        sums->group_bytes = more->group_bytes;
        step->group = more->step.group;
    }
    if (more->member_bytes > sums->member_bytes) {
        sums->member_bytes = more->member_bytes;
        step->member = more->step.member;
    }
    heap_amount_add(&step->amount, more->step.amount);
    step->is_linked |= more->step.is_linked;
    sums->total += more->total;
}

static struct sums *sum_nodes(const struct outline *outline)
{
    const struct outline_node *nodes = outline->nodes.items;
    struct sums *sums = must_alloc(outline->nodes.count + 1, sizeof *sums);
    ARRAY_FOR_EACH(edge, &outline->edges) {
        struct heap_amount amount = edge_amount(edge);
        if (is_edge_to_part(outline, edge)) {
            sums[edge->to].total += amount.bytes;
            sums[edge->to].step.amount.bytes += amount.bytes;
            continue;
        }
        bool enters = nodes[edge->to].parent == edge->from;
        add_sums(&sums[edge->to], &(struct sums){{edge->member, edge->group, edge->size, edge->size,
                                                  amount, .is_linked = nodes[edge->to].is_linked},
                                                 amount.bytes,
                                                 amount.bytes,
                                                 .member_bytes = enters ? amount.bytes : 0});
    }
    for (size_t i = outline->nodes.count; i-- > 0;) {
        sums[i].kind = nodes[i].kind;
        if (nodes[i].parent == NO_ID || nodes[i].is_overflow)
            continue;
        const struct outline_node *above = &nodes[nodes[i].parent];
        struct sums *parent = &sums[above->parent == NO_ID ? above->root : nodes[i].parent];
        parent->total += sums[i].total;
        sums[i].next_sibling = parent->first_child;
        parent->first_child = (uint32_t)i;
    }
    return sums;
}

static int compare_kinds(const void *left, const void *right)
{
    const struct sums *a = left;
    const struct sums *b = right;
    return COMPARE(a->kind, b->kind) ?: COMPARE(b->total, a->total);
}

static int compare_totals(const void *left, const void *right)
{
    const struct sums *a = left;
    const struct sums *b = right;
    return COMPARE(b->total, a->total) ?: COMPARE(a->kind, b->kind);
}

/* Replaces the nodes by their children. */
static void descend(const struct sums *all, sums_array *level)
{
    sums_array children = {0};
    ARRAY_FOR_EACH(node, level)
        for (uint32_t child = node->first_child; child != 0; child = all[child].next_sibling)
            ARRAY_PUSH(&children, all[child]);
    ARRAY_FREE(level);
    *level = children;
}

/* One entry for each kind, the heaviest first. */
static sums_array merge_kinds(sums_array *level)
{
    sums_array kinds = {0};
    ARRAY_SORT(level, compare_kinds);
    ARRAY_FOR_EACH(node, level) {
        if (kinds.count == 0 || ARRAY_LAST(&kinds)->kind != node->kind)
            ARRAY_PUSH(&kinds, (struct sums){.kind = node->kind});
        add_sums(ARRAY_LAST(&kinds), node);
    }
    ARRAY_SORT(&kinds, compare_totals);
    return kinds;
}

static bool is_untyped(const struct scan_result *result, const struct sums *sums)
{
    return !result->groups.items[sums->step.group].type;
}

/* Whether these are a few that got more than they asked for. */
static bool is_padded(const struct sums *few, const struct sums *many)
{
    return few->step.max_size == many->step.min_size + SPARE_BYTES &&
           few->step.min_size == few->step.max_size &&
           few->step.amount.blocks <= many->step.amount.blocks / 4;
}

/* Keeps the heaviest kind. Where no size prevails, all untyped blocks are one kind. */
static struct sums narrow(const struct scan_result *result, sums_array *level)
{
    AUTO_FREE sums_array kinds = merge_kinds(level);
    struct sums untyped = {.kind = MIXED_KIND};
    ARRAY_FOR_EACH(kind, &kinds)
        if (is_untyped(result, kind))
            add_sums(&untyped, kind);
    struct sums best = kinds.count > 0 ? kinds.items[0] : untyped;
    bool is_mixed = untyped.total > 2 * best.total;
    uint32_t padded = best.kind;
    ARRAY_FOR_EACH(kind, &kinds) {
        if (is_untyped(result, &best) && is_untyped(result, kind) && is_padded(kind, &best)) {
            padded = kind->kind;
            add_sums(&best, kind);
        }
    }
    ARRAY_KEEP_IF(node, level,
                  is_mixed ? is_untyped(result, node)
                           : node->kind == best.kind || node->kind == padded);
    return is_mixed ? untyped : best;
}

/* Of a long path, the ends tell most. Of a runtime's objects all do, but for those that only lead
 * on. */
static size_t choose_gap(const struct scan_result *result, const struct scan_path *path)
{
    size_t objects = 0;
    while (objects < MAX_PATH_STEPS - 1 &&
           result->groups.items[path->steps[objects].group].type_source == TYPE_BY_RUNTIME)
        objects++;
    return objects > 1 && path->steps[1].amount.blocks == 1 ? 1 : MAX(objects, STEPS_BEFORE_GAP);
}

static void add_step(struct scan_result *result, struct scan_path *path, struct scan_step step)
{
    if (path->count == MAX_PATH_STEPS) {
        const size_t before = choose_gap(result, path);
        struct scan_step *gap = &path->steps[before];
        memmove(gap, gap + 1, (--path->count - before) * sizeof *gap);
        (before == path->count ? &step : gap)->follows_gap = true;
    }
    step.member = scan_result_keep(result, step.member);
    path->steps[path->count++] = step;
}

static void add_ring(struct scan_result *result, struct scan_loss *loss, uint32_t head_kind,
                     sums_array *level)
{
    AUTO_FREE sums_array kinds = merge_kinds(level);
    ARRAY_FOR_EACH(kind, &kinds) {
        if (kind->kind == head_kind)
            add_step(result, &loss->path, kind->step);
        else if (loss->ring.count < MAX_PATH_STEPS)
            add_step(result, &loss->ring, kind->step);
    }
}

static void add_path(struct scan_result *result, const struct sums *all,
                     const struct outline_node *root)
{
    struct scan_loss *loss = root->is_lost ? &result->losses.items[root->owner] : NULL;
    struct scan_path *path = loss ? &loss->path : &result->holders.items[root->owner].path;
    AUTO_FREE sums_array level = {0};
    ARRAY_PUSH(&level, all[root->root]);
    descend(all, &level);
    if (loss) {
        add_ring(result, loss, root->kind, &level);
        descend(all, &level);
    }
    for (struct sums last = {0}; level.count > 0; descend(all, &level)) {
        struct sums next = narrow(result, &level);
        if (path->count > 0 && next.total < all[root->root].total / LEAST_SHARE)
            break;
        if (last.kind == MIXED_KIND && next.kind == MIXED_KIND) {
            add_sums(&last, &next);
            last.step.is_linked = true;
            last.step.member = path->steps[--path->count].member;
        } else {
            last = next;
        }
        add_step(result, path, last.step);
    }
}

void add_paths(const struct outline *outline, struct scan_result *result)
{
    AUTO_FREE struct sums *all = sum_nodes(outline);
    ARRAY_FOR_EACH(node, &outline->nodes)
        if (node->root == node - outline->nodes.items && node->owner != NO_ID)
            add_path(result, all, node);
}
