//! Where the command looks for Lua's modules.

use std::env::consts::ARCH;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

const LIBRARIES: [&str; 2] = ["lib", "lib64"];

/// The prefix that `program` is installed under. Its symbolic links must have been followed.
pub fn tree(program: &Path) -> &Path {
    let parent = program.ancestors().nth(2).unwrap_or(program);
    // LuaRocks may keep the file in TREE/lib/luarocks/rocks-5.1/NAME/VERSION/bin.
    let rocks = parent.ancestors().nth(3).filter(|folder| folder.ends_with("luarocks"));
    rocks.and_then(|folder| folder.ancestors().nth(2)).unwrap_or(parent)
}

/// The rcutorch module of a tree.
pub fn module(tree: &Path) -> Option<PathBuf> {
    LIBRARIES.iter().map(|folder| tree.join(folder).join("lua/5.1/rcutorch.so")).find(|file| file.is_file())
}

/// The default of `package.path`.
pub fn lua_path(tree: &Path) -> OsString {
    let files = ["share/lua/5.1/?.lua", "share/lua/5.1/?/init.lua"];
    join("./?.lua", prefixes(tree).iter().flat_map(|prefix| files.map(|file| prefix.join(file))))
}

/// The default of `package.cpath`.
pub fn c_path(tree: &Path) -> OsString {
    let debian = format!("lib/{ARCH}-linux-gnu");
    let prefixes = prefixes(tree);
    let folders = prefixes.iter().flat_map(|prefix| {
        let folders = LIBRARIES.into_iter().chain((prefix == Path::new("/usr")).then_some(debian.as_str()));
        folders.map(|folder| prefix.join(folder).join("lua/5.1/?.so"))
    });
    join("./?.so", folders)
}

fn prefixes(tree: &Path) -> Vec<PathBuf> {
    let home = dirs::home_dir().filter(|home| home.is_absolute());
    let mut prefixes = vec![tree.to_owned()];
    let others = home.map(|home| home.join(".luarocks")).into_iter().chain(["/usr/local".into(), "/usr".into()]);
    prefixes.extend(others.filter(|prefix| prefix != tree));
    prefixes
}

fn join(first: &str, others: impl Iterator<Item = PathBuf>) -> OsString {
    let templates: Vec<OsString> = [first.into()].into_iter().chain(others.map(PathBuf::into_os_string)).collect();
    templates.join(OsStr::new(";"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_the_tree_of_each_layout() {
        for (program, expected) in [
            ("/opt/a b/bin/th", "/opt/a b"),
            ("/bin/th", "/"),
            ("/home/u/.luarocks/lib/luarocks/rocks-5.1/rcutorch/scm-1/bin/th", "/home/u/.luarocks"),
            ("/home/luarocks/bin/th", "/home/luarocks"),
        ] {
            assert_eq!(tree(Path::new(program)), Path::new(expected));
        }
    }
}
