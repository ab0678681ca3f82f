//! Generates the selector parser, and lets our binaries find a shared RocksDB.

use std::{env, error::Error};

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=grammar");
    println!("cargo::rerun-if-env-changed=ROCKSDB_LIB_DIR");
    println!("cargo::rerun-if-env-changed=ROCKSDB_STATIC");
    if let (Ok(folder), None) = (env::var("ROCKSDB_LIB_DIR"), env::var_os("ROCKSDB_STATIC")) {
        println!("cargo::rustc-link-arg=-Wl,-rpath,{folder}");
    }
    lalrpop::Configuration::new().set_in_dir("grammar").set_out_dir(env::var("OUT_DIR")?).process()
}
