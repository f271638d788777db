//! Tells the tests where mimalloc's sources are, since they build it in ways that no package does.

fn main() {
    let include = std::env::var("DEP_MIMALLOC_INCLUDE_DIR").expect("set by libmimalloc-sys");
    println!("cargo::rustc-env=MIMALLOC_INCLUDE={include}");
    println!("cargo::rerun-if-changed=build.rs");
}
