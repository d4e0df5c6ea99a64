// A Rust program with jemalloc linked in. It loses 3,000 buffers, and a static holds 20,000.
use std::alloc::{GlobalAlloc, Layout};
use std::io::{stdin, Read};
use std::sync::Mutex;

struct Jemalloc;

unsafe impl GlobalAlloc for Jemalloc {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        extern "C" {
            fn _rjem_malloc(size: usize) -> *mut u8;
        }
        _rjem_malloc(layout.size())
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        extern "C" {
            fn _rjem_sdallocx(block: *mut u8, size: usize, flags: i32);
        }
        _rjem_sdallocx(block, layout.size(), 0)
    }
}

#[global_allocator]
static ALLOCATOR: Jemalloc = Jemalloc;
static SESSIONS: Mutex<Vec<Vec<u8>>> = Mutex::new(Vec::new());

fn main() {
    for _ in 0..20000 {
        SESSIONS.lock().unwrap().push(vec![1; 500]);
    }
    for _ in 0..3000 {
        unsafe { std::ptr::read_volatile(vec![2u8; 2000].leak().as_ptr()) };
    }
    println!("ready");
    let _ = stdin().read(&mut [0]);
}
