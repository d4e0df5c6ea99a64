#include "symbols/symbol_table.h"

#include "base/io/file.h"
#include "base/span.h"
#include "base/units.h"
#include "elf/loader.h"

#include <unistd.h>

#define MAX_PERF_MAP_SIZE (256 * MIB)

/* Exported before internal, then "malloc" before "__libc_malloc", and the current version before
 * one kept for old programs. */
static unsigned rank_alias(const GElf_Sym *symbol, const char *name)
{
    bool is_exported = GELF_ST_BIND(symbol->st_info) != STB_LOCAL;
    bool is_current = !strchr(name, '@') || strstr(name, "@@");
    unsigned underscores = (unsigned)MIN(strspn(name, "_"), 3);
    return (symbol->st_size > 0) * 16U + is_exported * 8U + is_current * 4U + (3 - underscores);
}

static void add_elf_symbols(struct symbol_table *table, const struct module *module,
                            unsigned wanted)
{
    int count = dwfl_module_getsymtab(module->dwfl);
    for (int i = 1; i < count; i++) {
        GElf_Sym symbol;
        GElf_Addr address;
        GElf_Word section;
        const char *name =
            dwfl_module_getsym_info(module->dwfl, i, &symbol, &address, &section, NULL, NULL);
        if (!name || !*name || section == SHN_UNDEF)
            continue;
        unsigned type = GELF_ST_TYPE(symbol.st_info);
        address = type == STT_TLS ? symbol.st_value : address - module->bias;
        if ((type == STT_GNU_IFUNC ? STT_FUNC : type) == wanted)
            ARRAY_PUSH(&table->symbols,
                       (struct symbol){address, symbol.st_size, name, rank_alias(&symbol, name)});
    }
}

static bool take_map_number(struct span *line, uint64_t *value)
{
    struct span word = span_take_word(line);
    span_drop_prefix(&word, "0x");
    return span_take_hex(&word, value) && span_is_empty(word);
}

/* Lines of "START SIZE name". A runtime reuses addresses, so later lines win. */
static void add_perf_map(struct symbol_table *table, const struct module *module)
{
    AUTO_FREE char *copy = must_format("%s%s", module->owner->symfs ?: "", module->path);
    const char *path = access(copy, F_OK) == 0 ? copy : module->path;
    AUTO_CLOSE int descriptor = open_regular_file(path);
    if (descriptor < 0)
        return;
    error_free(read_file(path, MAX_PERF_MAP_SIZE, &table->text, NULL));

    char *rest = table->text;
    for (char *text; (text = strsep(&rest, "\r\n"));) {
        struct span line = span_of(text);
        struct symbol symbol = {.rank = (unsigned)table->symbols.count};
        if (take_map_number(&line, &symbol.address) && take_map_number(&line, &symbol.size)) {
            symbol.name = span_trim(line).at;
            ARRAY_PUSH(&table->symbols, symbol);
        }
    }
}

static int compare_symbols(const void *left, const void *right)
{
    const struct symbol *a = left;
    const struct symbol *b = right;
    return COMPARE(a->address, b->address) ?: COMPARE(a->rank, b->rank) ?: strcmp(b->name, a->name);
}

void symbol_table_init(struct symbol_table *table, struct module *module)
{
    *table = (struct symbol_table){0};
    if (module->is_jit)
        add_perf_map(table, module);
    else if (module_open(module))
        add_elf_symbols(table, module, STT_FUNC);
    ARRAY_SORT(&table->symbols, compare_symbols);
}

void symbol_table_init_data(struct symbol_table *table, const struct module *module, unsigned type)
{
    *table = (struct symbol_table){0};
    add_elf_symbols(table, module, type);
    ARRAY_SORT(&table->symbols, compare_symbols);
}

void symbol_table_deinit(struct symbol_table *table)
{
    ARRAY_FREE(&table->symbols);
    free(table->text);
}

const struct symbol *symbol_table_find(const struct symbol_table *table, uint64_t address)
{
    /* Symbols overlap in assembly code, and in a perf map whose runtime has reused memory. */
    enum {
        MAX_OVERLAPPING = 32
    };
    const struct symbol *best = NULL;
    size_t count = ARRAY_COUNT_UP_TO(&table->symbols, address, address);
    for (size_t back = 1; back <= MIN(count, MAX_OVERLAPPING); back++) {
        const struct symbol *symbol = &table->symbols.items[count - back];
        if (address - symbol->address < symbol->size &&
            (!best || (table->text && symbol->rank > best->rank)))
            best = symbol;
    }
    return best;
}
