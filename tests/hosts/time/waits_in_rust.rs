// One thread waits for a mutex, and another for a message, which is no contention.
use std::sync::{mpsc, Arc, Mutex};
use std::thread;
use std::time::Duration;

#[no_mangle]
#[inline(never)]
fn want_mutex(mutex: &Mutex<u32>) {
    *mutex.lock().unwrap() += 1;
}

fn main() {
    let mutex = Arc::new(Mutex::new(0));
    let (guard, shared) = (mutex.lock().unwrap(), mutex.clone());
    let (_sender, receiver) = mpsc::channel::<u32>();
    thread::spawn(move || receiver.recv());
    let waiter = thread::spawn(move || want_mutex(&shared));
    thread::sleep(Duration::from_millis(500));
    drop(guard);
    waiter.join().unwrap();
}
