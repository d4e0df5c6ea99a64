/* The words of a process's memory that the walk may ask for, beside the pointers. */
#pragma once

#include "process/image/filter.h"

record_keeper keep_glibc_records;
