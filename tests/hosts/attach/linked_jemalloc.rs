// A Rust program whose allocator is a jemalloc that is linked in, under the names that the crate
// jemallocator gives it. For each line that it reads, it keeps 2,000 boxes and drops as many.
use std::alloc::{GlobalAlloc, Layout};
use std::io::BufRead;

extern "C" {
    fn _rjem_mallocx(size: usize, flags: i32) -> *mut u8;
    fn _rjem_sdallocx(pointer: *mut u8, size: usize, flags: i32);
}

struct Jemalloc;

unsafe impl GlobalAlloc for Jemalloc {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        _rjem_mallocx(layout.size(), layout.align().trailing_zeros() as i32)
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        _rjem_sdallocx(pointer, layout.size(), layout.align().trailing_zeros() as i32)
    }
}

#[global_allocator]
static ALLOCATOR: Jemalloc = Jemalloc;

#[no_mangle]
#[inline(never)]
fn make_box(mark: u8) -> Box<[u8; 4096]> {
    Box::new([mark; 4096])
}

fn main() {
    let mut kept = Vec::new();
    println!("ready");
    for _ in std::io::stdin().lock().lines() {
        let mut boxes: Vec<_> = (0..4000).map(|i| make_box(i as u8)).collect();
        boxes.truncate(2000);
        kept.push(boxes);
        println!("{}", kept.len());
    }
}
