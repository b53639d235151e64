// Rust collections on which the rules that choose a holder were not tuned. Keep it so: a new rule
// needs a new program to be judged by. ../scanned.h explains the answers.
use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, BinaryHeap, HashMap, HashSet, LinkedList, VecDeque};
use std::rc::Rc;
use std::sync::{Arc, Mutex};

const COUNT: usize = 2000;

struct Tree {
    key: usize,
    sides: [Option<Box<Tree>>; 2],
}

struct Peer {
    name: String,
    other: RefCell<Option<Rc<Peer>>>,
}

struct Task {
    waiters: Mutex<Vec<Arc<Task>>>,
}

type Callback = Box<dyn Fn() -> usize + Send>;

static HASHED: Mutex<Option<HashMap<usize, String>>> = Mutex::new(None);
static UNIQUE: Mutex<Option<HashSet<String>>> = Mutex::new(None);
static SORTED: Mutex<Option<BTreeMap<usize, Vec<u8>>>> = Mutex::new(None);
static NAMES: Mutex<Option<BTreeSet<String>>> = Mutex::new(None);
static QUEUE: Mutex<Option<VecDeque<Box<[u8]>>>> = Mutex::new(None);
static LINKED: Mutex<Option<LinkedList<String>>> = Mutex::new(None);
static HEAP: Mutex<Option<BinaryHeap<Arc<String>>>> = Mutex::new(None);
static CALLBACKS: Mutex<Option<Vec<Callback>>> = Mutex::new(None);
static NESTED: Mutex<Option<HashMap<usize, Vec<String>>>> = Mutex::new(None);
static TREE: Mutex<Option<Box<Tree>>> = Mutex::new(None);
thread_local!(static SCRATCH: RefCell<Vec<String>> = RefCell::new(Vec::new()));

macro_rules! inside {
    ($global:ident) => {
        $global.lock().unwrap().get_or_insert_with(Default::default)
    };
}

fn text(number: usize) -> String {
    format!("{}{}", number, ".".repeat(10 + number % 80))
}

// Keeps a value from being optimised away, and the call before it from being a tail call.
fn keep<T>(value: &T) {
    unsafe { std::ptr::read_volatile(&value) };
}

// answer: untuned_rust::HASHED
#[inline(never)]
fn site_hash_map(i: usize) {
    inside!(HASHED).insert(i, text(i));
}

// answer: untuned_rust::UNIQUE
#[inline(never)]
fn site_hash_set(i: usize) {
    inside!(UNIQUE).insert(text(i));
}

// answer: untuned_rust::SORTED
#[inline(never)]
fn site_btree_map(i: usize) {
    inside!(SORTED).insert(i * 1237 % COUNT, vec![1; 10 + i % 100]);
}

// answer: untuned_rust::NAMES
#[inline(never)]
fn site_btree_set(i: usize) {
    inside!(NAMES).insert(text(i));
}

// answer: untuned_rust::QUEUE
#[inline(never)]
fn site_vec_deque(i: usize) {
    inside!(QUEUE).push_front(vec![1; 10 + i % 100].into_boxed_slice());
}

// answer: untuned_rust::LINKED
#[inline(never)]
fn site_linked_list(i: usize) {
    inside!(LINKED).push_back(text(i));
}

// answer: untuned_rust::HEAP
#[inline(never)]
fn site_binary_heap(i: usize) {
    inside!(HEAP).push(Arc::new(text(i)));
}

// answer: untuned_rust::CALLBACKS
#[inline(never)]
fn site_closures(i: usize) {
    let captured = text(i);
    inside!(CALLBACKS).push(Box::new(move || captured.len()));
}

// answer: untuned_rust::NESTED
#[inline(never)]
fn site_nested(i: usize) {
    inside!(NESTED).entry(i % 37).or_default().push(text(i));
}

// answer: untuned_rust::TREE
#[inline(never)]
fn site_boxed_tree(i: usize) {
    let key = i * 1237 % COUNT;
    let mut root = TREE.lock().unwrap();
    let mut place = &mut *root;
    while let Some(node) = place {
        place = &mut node.sides[(key > node.key) as usize];
    }
    *place = Some(Box::new(Tree { key, sides: [None, None] }));
}

// answer: untuned_rust::SCRATCH
#[inline(never)]
fn site_thread_local(i: usize) {
    SCRATCH.with(|scratch| scratch.borrow_mut().push(text(i)));
    keep(&i);
}

// answer: stack of the main thread
#[inline(never)]
fn site_local_map(local: &mut BTreeMap<usize, String>, i: usize) {
    local.insert(i, text(i));
    keep(local);
}

// answer: lost
#[inline(never)]
fn site_rc_cycle(i: usize) {
    let one = Rc::new(Peer { name: text(i), other: RefCell::new(None) });
    let other = Rc::new(Peer { name: text(i), other: RefCell::new(Some(one.clone())) });
    *one.other.borrow_mut() = Some(other);
    keep(&one.name);
}

// answer: lost
#[inline(never)]
fn site_arc_cycle() {
    let task = Arc::new(Task { waiters: Mutex::new(Vec::new()) });
    task.waiters.lock().unwrap().push(task.clone());
    keep(&task);
}

// answer: lost
#[inline(never)]
fn site_forgotten(i: usize) {
    let lines = vec![text(i), text(i + 1)];
    keep(&lines);
    std::mem::forget(lines);
}

#[inline(never)]
fn dirty_the_heap(count: usize) {
    let scratch: BTreeMap<_, _> = (0..count).map(|i| (text(i), vec![text(i); 1 + i % 7])).collect();
    keep(&scratch);
}

fn main() {
    dirty_the_heap(2 * COUNT);
    let mut local = BTreeMap::new();
    let sites: [fn(usize); 13] = [
        site_hash_map, site_hash_set, site_btree_map, site_btree_set, site_vec_deque,
        site_linked_list, site_binary_heap, site_closures, site_nested, site_boxed_tree,
        site_thread_local, site_rc_cycle, site_forgotten,
    ];
    for i in 0..COUNT {
        for site in sites {
            site(i);
        }
        site_local_map(&mut local, i);
        site_arc_cycle();
        if i % 250 == 0 {
            dirty_the_heap(100);
        }
    }
    println!("0");
    std::io::stdin().read_line(&mut String::new()).unwrap();
    keep(&local);
}
