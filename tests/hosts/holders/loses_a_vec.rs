#[inline(never)]
fn lose_numbers() {
    let numbers: Vec<u64> = (0..100).collect();
    std::mem::forget(std::hint::black_box(numbers));
}

fn main() {
    lose_numbers();
    println!("done");
}
