//! Links the program at a fixed address.
//!
//! The parsers' tables hold tens of thousands of pointers. A position-independent program patches them all at every
//! start, and cofferdam starts once for each tool call. The price is that its own code is not randomised; libraries,
//! heap and stack still are.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let target = |key| std::env::var(format!("CARGO_CFG_TARGET_{key}")).unwrap_or_default();
    if target("OS") == "linux" && target("ENV") == "gnu" && !target("FEATURE").contains("crt-static") {
        println!("cargo::rustc-link-arg-bins=-no-pie");
    }
}
