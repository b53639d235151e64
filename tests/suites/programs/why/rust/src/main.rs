// Small services on serde_json. Each has one mistake, unless a second argument makes it healthy.
use serde_json::Value;
use std::{cell::RefCell, collections::HashMap, rc::Rc, sync::mpsc, thread, time::Duration};

fn request(number: u64) -> String {
    let items: Vec<_> = (0..50).map(|i| format!("{{\"id\":{number},\"n\":\"item {i}\"}}")).collect();
    format!("[{}]", items.join(","))
}

fn remember_session(sessions: &mut HashMap<u64, Value>, number: u64, is_healthy: bool) {
    let session = serde_json::from_str(&request(number)).unwrap();
    sessions.insert(if is_healthy { number % 100 } else { number }, session);
}

struct Peer {
    _greeting: Value,
    other: RefCell<Option<Rc<Peer>>>,
}

fn pair_peers(number: u64) {
    let greeting = serde_json::from_str(&request(number)).unwrap();
    let first = Rc::new(Peer { _greeting: greeting, other: RefCell::new(None) });
    let second = Rc::new(Peer { _greeting: Value::Null, other: RefCell::new(Some(first.clone())) });
    *first.other.borrow_mut() = Some(second);
}

fn queue_event(queue: &mpsc::Sender<Value>, number: u64) {
    queue.send(serde_json::from_str(&request(number)).unwrap()).unwrap();
}

fn main() {
    let words: Vec<_> = std::env::args().collect();
    let mut sessions = HashMap::new();
    let (queue, events) = mpsc::channel();
    thread::spawn(move || events.iter().for_each(|_| thread::sleep(Duration::from_millis(40))));
    for number in 0.. {
        match words[1].as_str() {
            "sessions" => remember_session(&mut sessions, number, words.len() > 2),
            "peers" => pair_peers(number),
            _ => queue_event(&queue, number),
        }
        thread::sleep(Duration::from_millis(10));
    }
}
