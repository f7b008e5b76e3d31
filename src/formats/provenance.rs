//! Where the bytecode in a t7 stream came from. Every Lua state of the process gets the same answers.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use sha2::{Digest, Sha256};

/// What only this process and its forks can say of the bytecode, and so proof that one of them wrote it.
pub fn seal(bytecode: &[u8]) -> String {
    // SAFETY: Linux gives each program the address of 16 random bytes, which stay there.
    let secret = unsafe { (libc::getauxval(libc::AT_RANDOM) as *const [u8; 16]).read() };
    // Half of the digest, since a whole one could be extended.
    let digest = Sha256::new().chain_update(secret).chain_update(bytecode).finalize();
    format!("{:032x}", digest[..16].iter().fold(0u128, |number, &byte| number << 8 | u128::from(byte)))
}

/// The names of the files that dormant functions came from, by seal, for those that have been copied in memory.
pub fn origins() -> MutexGuard<'static, BTreeMap<String, Vec<u8>>> {
    static ORIGINS: Mutex<BTreeMap<String, Vec<u8>>> = Mutex::new(BTreeMap::new());
    ORIGINS.lock().unwrap_or_else(PoisonError::into_inner)
}
