//! Generates the selector parser.

use std::{env, error::Error};

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=../grammar");
    let mut lalrpop = lalrpop::Configuration::new();
    lalrpop.set_in_dir("../grammar").set_out_dir(env::var("OUT_DIR")?).process()
}
