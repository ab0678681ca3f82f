//! The `toml` blocks, each as a whole configuration file.

use std::{fs, process::Command};

use tempfile::TempDir;

use super::manual;
use crate::process::BINARY;

const HASH: &str = "$argon2id$v=19$m=8,t=1,p=1$c2FsdHNhbHQ$AAAAAAAAAAAAAAAAAAAAAA";

#[test]
fn the_manuals_settings_are_accepted() {
    let (folder, mut checked) = (TempDir::new().unwrap(), 0);
    let write = |name: &str, text: String| fs::write(folder.path().join(name), text).unwrap();
    let made = rcgen::generate_simple_self_signed(["localhost".into()]).unwrap();
    write("broker.pem", made.cert.pem());
    write("broker.key", made.signing_key.serialize_pem());
    for page in manual() {
        for block in page.blocks().iter().filter(|block| block.language == "toml") {
            write("postino.toml", block.code.replace("$argon2id$...", HASH));
            let output = Command::new(BINARY).arg("config").current_dir(&folder).output().unwrap();
            let error = String::from_utf8_lossy(&output.stderr);
            assert!(output.status.success(), "{}: {error}", page.path);
            checked += 1;
        }
    }
    assert!(checked > 0);
}
