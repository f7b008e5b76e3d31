//! Builds LuaJIT into the command.

use std::path::PathBuf;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    // Compiled loops then look for a hook, which is how Ctrl-C stops them.
    // SAFETY: this program has one thread.
    unsafe { env::set_var("TARGET_CFLAGS", "-DLUAJIT_ENABLE_CHECKHOOK") };
    let luajit = luajit_src::Build::new().lua52compat(true).debug(false).build();
    println!("cargo::rustc-link-search=native={}", luajit.lib_dir().display());

    // Modules find Lua's functions in the program that loads them.
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets it"));
    fs::write(out.join("exports"), "{ lua*; };")?;
    println!("cargo::rustc-link-lib=static:+whole-archive=luajit");
    println!("cargo::rustc-link-arg=-Wl,--dynamic-list={}", out.join("exports").display());

    // `jit.v`, `jit.p` and their kin suit only the LuaJIT that they came with.
    let mut tools = String::new();
    for entry in fs::read_dir(out.join("luajit-build/src/jit"))? {
        let file = entry?.path();
        if file.extension().is_some_and(|extension| extension == "lua") {
            let name = file.file_stem().expect("it has an extension").display();
            tools += &format!("(\"jit.{name}\", include_str!({file:?})),");
        }
    }
    fs::write(out.join("tools.rs"), format!("&[{tools}]"))?;
    println!("cargo::rerun-if-changed=build.rs");
    Ok(())
}
