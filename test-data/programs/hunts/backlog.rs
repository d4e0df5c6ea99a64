// A leak of about 450 KiB/s, from submit(): the channel's consumer takes three jobs for each four
// that come. The backlog is minutes old already, so every job that is freed is an older one. Build
// with `rustc -O -g`.
use std::{sync::mpsc, thread, time::Duration};

#[inline(never)]
fn submit(jobs: &mpsc::Sender<Vec<u8>>) {
    jobs.send(vec![7; 2000]).unwrap();
}

fn main() {
    let (jobs, queue) = mpsc::channel();
    (0..50_000).for_each(|_| submit(&jobs));
    thread::spawn(move || queue.iter().for_each(|_| thread::sleep(Duration::from_micros(1350))));
    loop {
        submit(&jobs);
        thread::sleep(Duration::from_micros(1000));
    }
}
