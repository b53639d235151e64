#[inline(never)]
fn lose_numbers() {
    let numbers: Vec<u64> = (0..100).collect();
    // The read keeps the allocation. Debian 12's Rust has no black_box.
    unsafe { std::ptr::read_volatile(&numbers.as_ptr()) };
    std::mem::forget(numbers);
}

fn main() {
    lose_numbers();
    println!("done");
}
