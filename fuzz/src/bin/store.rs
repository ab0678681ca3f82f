#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    postino::fuzz::store(data);
});
