//! Turns the names of functions, variables and types back into their source's spelling.

use std::fmt::{self, Write};

/// A longer name is cut short about here.
const MAX_BYTES: usize = 4096;

/// A Rust or C++ name as its source spells it. Any other is returned as it is.
pub fn demangle(name: &str) -> String {
    let mut text = Bounded(String::new());
    let written = match rustc_demangle::try_demangle(name) {
        Ok(rust) => write!(text, "{rust:#}").is_ok(),
        Err(_) => {
            let cpp = cpp_demangle::Symbol::new(name).ok().filter(|_| name.starts_with("_Z"));
            cpp.is_some_and(|cpp| cpp.structured_demangle(&mut text, &Default::default()).is_ok())
        }
    };
    if written || text.0.len() > MAX_BYTES { text.0 } else { name.to_owned() }
}

/// A short mangled name can stand for an enormous one.
struct Bounded(String);

impl Write for Bounded {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.0.push_str(text);
        if self.0.len() > MAX_BYTES { Err(fmt::Error) } else { Ok(()) }
    }
}
