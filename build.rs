fn main() {
    // LuaJIT unloads modules when a state closes, while worker threads and the driver still run this code.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
    // See `hand_over` in src/backend/cuda/runtime/shared_object.rs.
    println!("cargo::rustc-link-arg=-Wl,--wrap=dlopen");
    println!("cargo::rerun-if-changed=build.rs");
    // Release builds embed these folders. Debug builds read them from disk, so edits there need no rebuild.
    if std::env::var_os("CARGO_CFG_DEBUG_ASSERTIONS").is_none() {
        println!("cargo::rerun-if-changed=kernels");
        println!("cargo::rerun-if-changed=lua");
    }
}
