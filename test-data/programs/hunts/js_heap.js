// V8's own heap grows by about 2 MiB/s, through `listeners`. The headline is that heap, with a next
// step that works on the running process, and not the few KiB that malloc sees. Hunt for 30 s.
const listeners = [];
setInterval(() => {
  for (let i = 0; i < 100; i++) { const state = { id: listeners.length, tags: ['a', 'b'] }; listeners.push(() => state); }
}, 10);
