//! Files as SARIF names them: relative to the working folder where they lie under it.

use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use serde_json::{Value, json};

const BASE: &str = "%SRCROOT%";

/// The working folder, if it still exists.
pub struct Root(Option<PathBuf>);

impl Root {
    pub fn here() -> Root {
        Root(std::env::current_dir().ok())
    }

    pub fn bases(&self) -> Value {
        let uri = |root: &PathBuf| format!("file://{}/", encode(root).trim_end_matches('/'));
        self.0.as_ref().map_or_else(|| json!({}), |root| json!({ BASE: { "uri": uri(root) } }))
    }

    /// A relative path, as `-ffile-prefix-map` leaves one, counts only if the file is there. The C
    /// library's are relative too.
    pub fn relative(&self, path: &str) -> Option<PathBuf> {
        let (root, path) = (self.0.as_ref()?, Path::new(path));
        let under = |path: PathBuf| Some(path.strip_prefix(root).ok()?.to_owned());
        // The compiler may have reached the folder through a link.
        let written = path.is_absolute().then(|| under(without_dots(path))).flatten();
        written.or_else(|| under(path.canonicalize().ok()?)).filter(|path| !path.as_os_str().is_empty())
    }

    pub fn artifact(&self, path: &str) -> Value {
        match self.relative(path) {
            Some(relative) => json!({ "uri": encode(&relative), "uriBaseId": BASE }),
            None if path.starts_with('/') => {
                json!({ "uri": format!("file://{}", encode(&without_dots(path.as_ref()))) })
            }
            None => json!({ "uri": encode(path.trim_start_matches("./").trim_start_matches('/').as_ref()) }),
        }
    }
}

/// For an absolute path.
fn without_dots(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for component in path.components() {
        match component {
            Component::ParentDir => drop(plain.pop()),
            _ => plain.push(component),
        }
    }
    plain
}

fn encode(path: &Path) -> String {
    let byte = |&byte: &u8| match byte.is_ascii_alphanumeric() || b"/-._~".contains(&byte) {
        true => char::from(byte).to_string(),
        false => format!("%{byte:02X}"),
    };
    path.as_os_str().as_bytes().iter().map(byte).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_files_under_the_root_are_relative() {
        let root = Root(Some("/no/such/app".into()));
        let uri = |path| root.artifact(path)["uri"].as_str().unwrap().to_owned();
        assert_eq!(uri("/no/such/app/build/../src/a b:é.cc"), "src/a%20b%3A%C3%A9.cc");
        assert_eq!(uri("/no/such/app2/a.cc"), "file:///no/such/app2/a.cc");
        assert_eq!(uri("/no/such/app/../a.cc"), "file:///no/such/a.cc");
        assert_eq!(root.relative("./malloc/no-such.c"), None);
    }
}
