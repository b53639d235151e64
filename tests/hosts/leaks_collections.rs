// Leaks through Vec and HashMap, each from a function of its own.
use std::collections::HashMap;

#[inline(never)]
fn remember_orders(orders: &mut Vec<u64>, count: u64) {
    for i in 0..count {
        orders.push(i);
    }
}

#[inline(never)]
fn index_names(names: &mut HashMap<u64, String>, count: u64) {
    for i in 0..count {
        names.insert(i, format!("customer number {}", i));
    }
}

fn main() {
    let scale = std::env::args().count() as u64;
    let orders = Box::leak(Box::new(Vec::new()));
    let names = Box::leak(Box::new(HashMap::new()));
    remember_orders(orders, 100_000 * scale);
    index_names(names, 3_000 * scale);
    println!("{} {}", orders.iter().sum::<u64>(), names.len());
}
