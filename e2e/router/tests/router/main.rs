//! graphquota against the real Apollo Router pipeline. `make test-router` builds the binary and runs
//! these tests; docs/reference/scenarios.md describes the scenario files.

mod chain;
mod configuration;
mod deployment;
mod expect;
mod flood;
mod outcome;
mod overhead;
mod pattern;
mod player;
mod prices;
mod process;
mod reply;
mod request;
mod resolver;
mod router;
mod scenario;
mod shape;
mod skips;
mod subgraphs;
mod subscriptions;
mod wiring;
mod work;

use std::path::{Path, PathBuf};

/// A path in the repository.
fn repo(path: &str) -> PathBuf {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2);
    root.expect("the crate is in e2e/router").join(path)
}

/// The wiring that the latest release printed still refuses, reserves, refunds and frees leases.
#[test]
fn the_released_wiring_works() {
    for name in [
        "concurrent-fetches",
        "concurrent-ways-in",
        "cost-extension-actual",
        "mutation-refused-whole",
        "refunds",
    ] {
        let file = repo(&format!("e2e/scenarios/{name}.yaml"));
        player::check(&file, wiring::Wiring::Released);
    }
}

mod scenarios {
    macro_rules! scenario {
        ($name:ident, $file:literal $(, $attribute:meta)?) => {
            mod $name {
                use crate::{player::check, wiring::Wiring};

                #[test]
                $(#[$attribute])?
                fn full_wiring() {
                    check($file.as_ref(), Wiring::Full);
                }

                #[test]
                $(#[$attribute])?
                fn minimal_wiring() {
                    check($file.as_ref(), Wiring::Minimal);
                }
            }
        };
    }

    include!(concat!(env!("OUT_DIR"), "/scenarios.rs"));
}
