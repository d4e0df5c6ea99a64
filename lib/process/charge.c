#include "process/charge.h"

#include "base/io/kernel_file.h"
#include "process/proc.h"

void charge_add(struct charge *sum, const struct charge *more)
{
    for (enum memory_class sort = 0; sort < MEMORY_CLASSES; sort++) {
        sum->whole[sort] = MAX(sum->whole[sort], more->whole[sort]);
        sum->share[sort] += more->share[sort];
    }
}

void charge_leave_out(struct charge *charge, struct own_memory own)
{
    const uint64_t bytes[MEMORY_CLASSES] = {
        [MEMORY_ANONYMOUS] = own.anonymous, [MEMORY_SHARED] = own.shared};
    for (enum memory_class sort = 0; sort < MEMORY_CLASSES; sort++) {
        charge->whole[sort] -= MIN(bytes[sort], charge->whole[sort]);
        charge->share[sort] -= MIN(bytes[sort], charge->share[sort]);
    }
}

uint64_t charge_in(const struct charge *charge, enum memory_class sort)
{
    return MAX(charge->whole[sort], charge->share[sort]);
}

uint64_t charge_total(const struct charge *charge)
{
    return charge_in(charge, MEMORY_ANONYMOUS) + charge_in(charge, MEMORY_SHARED) +
           charge_in(charge, MEMORY_FILES);
}

struct charge read_charge(int32_t pid, bool has_company)
{
    const int32_t tid = proc_live_thread(pid);
    AUTO_FREE char *status = proc_thread_status(tid);
    struct charge charge = {
        .whole = {proc_find_number(status, "RssAnon") + proc_find_number(status, "VmSwap") +
                      proc_find_number(status, "HugetlbPages"),
                  proc_find_number(status, "RssShmem"), proc_find_number(status, "RssFile")}};
    AUTO_FREE char *rollup = has_company ? read_kernel_file("/proc/%d/smaps_rollup", tid) : NULL;
    if (!rollup || span_is_empty(proc_find_value(rollup, "Pss_Anon"))) {
        /* Forbidden, or before Linux 5.3. Most of what grows is its own. */
        charge.share[MEMORY_ANONYMOUS] = charge.whole[MEMORY_ANONYMOUS];
        return charge;
    }
    charge.share[MEMORY_ANONYMOUS] = proc_find_number(rollup, "Pss_Anon") +
                                     proc_find_number(rollup, "SwapPss") +
                                     proc_find_number(rollup, "Private_Hugetlb");
    charge.share[MEMORY_SHARED] = proc_find_number(rollup, "Pss_Shmem");
    charge.share[MEMORY_FILES] = proc_find_number(rollup, "Pss_File");
    return charge;
}
