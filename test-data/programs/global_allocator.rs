// A Rust program on jemalloc or mimalloc, calling what their crates call. It keeps books as the C
// programs do.
use std::alloc::{GlobalAlloc, Layout};
use std::io::{stdin, Read};

struct Allocator;

#[cfg(jemalloc)]
unsafe impl GlobalAlloc for Allocator {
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

#[cfg(mimalloc)]
unsafe impl GlobalAlloc for Allocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        extern "C" {
            fn mi_malloc_aligned(size: usize, alignment: usize) -> *mut u8;
        }
        mi_malloc_aligned(layout.size(), layout.align())
    }

    unsafe fn dealloc(&self, block: *mut u8, _: Layout) {
        extern "C" {
            fn mi_free(block: *mut u8);
        }
        mi_free(block)
    }
}

#[global_allocator]
static ALLOCATOR: Allocator = Allocator;

#[inline(never)]
fn buffer(size: usize) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(size);
    unsafe { std::ptr::write_volatile(bytes.as_mut_ptr(), 1) };
    bytes
}

fn main() {
    println!("ready");
    let _ = stdin().read(&mut [0]);
    for _ in 0..300 {
        std::mem::forget(buffer(10001));
        drop(buffer(10002));
    }
    println!("10001 300\ndone");
    let _ = stdin().read(&mut [0]);
}
