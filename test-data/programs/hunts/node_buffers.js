// A leak of a buffer of 16,384 B every 10 ms, held by `kept`.
const kept = [];
function remember() { kept.push(Buffer.alloc(16384, 1)); }
setInterval(remember, 10);
