//! Declares one test for each scenario file, so that `cargo test` filters and reports them by name.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    let package = env::var_os("CARGO_MANIFEST_DIR").expect("Cargo sets CARGO_MANIFEST_DIR");
    let e2e = Path::new(&package).with_file_name("");
    let folder = env::var_os("SCENARIOS").map_or(e2e.join("scenarios"), PathBuf::from);
    println!("cargo::rerun-if-env-changed=CHECKOUT");
    println!("cargo::rerun-if-env-changed=SCENARIOS");
    println!("cargo::rerun-if-changed={}", folder.display());

    let mut list = Command::new("go");
    list.args(["run", "./resolve", "list"]).arg(&folder);
    let listed = list.current_dir(e2e).output()?;
    if !listed.status.success() {
        return Err(io::Error::other(String::from_utf8_lossy(&listed.stderr)));
    }
    let lines = String::from_utf8_lossy(&listed.stdout);
    let files = lines.lines().filter_map(|line| line.split_once('\t'));
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("Cargo sets OUT_DIR"));
    fs::write(
        out.join("scenarios.rs"),
        files.map(declaration).collect::<String>(),
    )
}

fn declaration((file, why_skipped): (&str, &str)) -> String {
    let name = test_name(Path::new(file));
    match why_skipped {
        "" => format!("scenario!({name}, {file:?});\n"),
        why => format!("scenario!({name}, {file:?}, ignore = {why:?});\n"),
    }
}

fn test_name(file: &Path) -> String {
    let stem = file.file_stem().unwrap_or_default().to_string_lossy();
    let name = stem
        .to_ascii_lowercase()
        .replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    if name.starts_with(|c: char| c.is_ascii_alphabetic()) {
        format!("r#{name}")
    } else {
        format!("n{name}")
    }
}
