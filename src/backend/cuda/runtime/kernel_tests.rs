//! Compiles samples of every kernel family for the oldest and the newest architecture in use. Needs NVRTC, no GPU.

use super::Kernel;

/// Each family's tests call this with specialisations that between them reach all of its source.
pub fn assert_compiles<K: Kernel>(kernels: impl IntoIterator<Item = K>) {
    for kernel in kernels {
        for architecture in [75, 90] {
            match kernel.source().compile(architecture) {
                Ok(image) => {
                    let entry = kernel.entry().into_bytes();
                    assert!(image.windows(entry.len()).any(|name| name == entry), "{} is missing", kernel.entry());
                }
                Err(error) => panic!("{} for sm_{architecture}: {error}", kernel.file()),
            }
        }
    }
}
