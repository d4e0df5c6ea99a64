"""Made-up traces with known books, for the tests of the formats."""
from support.script import Script

LOOP = ["dispatch_event", "run_loop", "main"]

# What editor() leaves unfreed: the allocator's caller, to (blocks, bytes).
EDITOR_BOOKS = {
    "open_font": (20, 20 * 4096),
    "remember_undo": (400, 400 * 48),
    "cache_glyph": (64, 64 * 600),
    "load_dictionary": (1, 30000),
}
EDITOR_ALLOCATIONS = 20 + 400 + 400 + 1 + 400
EDITOR_ALLOCATED_BYTES = 20 * 4096 + 400 * 48 + 400 * 600 + 30000 + 400 * 1000


def editor(steps=400):
    """40 seconds: a leak every 2 s, a steady small one, a full cache, a table, and scratch."""
    script = Script(comm="editor")
    script.rss(8 << 20)
    script.malloc(30000, ["load_dictionary", "start_up", "main"])
    cache = []
    for step in range(steps):
        script.time = 0.05 + step / 10
        if step % 20 == 0:
            script.mark()
            script.malloc(4096, ["open_font", "create_frame", *LOOP])
            script.rss((8 << 20) + 60000 + step * 270)
        script.malloc(48, ["remember_undo", "insert_text", *LOOP])
        cache.append(script.malloc(600, ["cache_glyph", "draw_line", "redisplay", *LOOP[1:]]))
        if len(cache) > 64:
            script.free(cache.pop(0))
        script.free(script.malloc(1000, ["format_status", "redisplay", *LOOP[1:]]))
    return script


def handles():
    """A resource without sizes: one stream opened at the start, and one lost every second."""
    script = Script()
    for second in range(31):
        script.time = second
        stack = ["read_config", "reload", "main"] if second else ["open_log", "main"]
        script.event("stream__acquire__fopen")
        script.event("stream__acquire_ret__fopen", f"result={0x1000 + second:#x}", stack,
                     is_return=True)
    script.event("stream__release__fclose", "handle=0x10")
    return script
