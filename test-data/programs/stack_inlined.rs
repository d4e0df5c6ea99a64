// Leaks from inside an inlined function.
mod store {
    pub struct Entry {
        pub text: [u8; 3001],
    }

    #[inline(always)]
    fn make(fill: u8) -> &'static Entry {
        Box::leak(Box::new(Entry { text: [fill; 3001] })) // line: make
    }

    #[inline(never)]
    pub fn refill(fill: u8) {
        let entry = make(fill); // line: refill
        println!("{:p} {}", entry, entry.text[0]);
    }
}

fn main() {
    store::refill(std::env::args().count() as u8); // line: main
    println!("done");
}
