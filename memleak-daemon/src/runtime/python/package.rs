//! Tells the user's own code from that of Python and of installed packages, by its path.

use crate::model::Language;

/// The package that a source file or an extension belongs to. `None` for the user's own.
pub fn package_of(path: &str) -> Option<&str> {
    let installed = ["/site-packages/", "/dist-packages/"].map(|folder| path.rsplit_once(folder));
    if let Some((_, rest)) = installed.into_iter().flatten().next() {
        return rest.split(['/', '.']).next();
    }
    let is_standard = path.starts_with("<frozen ")
        || ["/lib/python3.", "/lib64/python3."].iter().any(|folder| path.contains(folder));
    Language::Python.own_package().filter(|_| is_standard)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_package_is_the_first_name_under_its_folder() {
        let found = [
            "/v/lib/python3.12/site-packages/numpy.libs/libopenblas.so",
            "/usr/lib/python3/dist-packages/ujson.cpython-311-x86_64-linux-gnu.so",
            "/usr/lib/python3.11/json/encoder.py",
            "<frozen importlib._bootstrap>",
            "/srv/app/billing.py",
        ];
        let expected = [Some("numpy"), Some("ujson"), Some("python"), Some("python"), None];
        assert_eq!(found.map(package_of), expected);
    }
}
