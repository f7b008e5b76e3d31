//! Texture objects, through which a script's kernel can read floats with `tex1Dfetch`.

use super::Card;
use super::driver::sys::CUdevice_attribute::*;
use super::driver::{check, output, sys};
use crate::error::{Result, ensure};

pub struct Texture {
    card: &'static Card,
    pub handle: sys::CUtexObject,
    pub address: usize,
    pub count: usize,
}

impl Texture {
    /// The card must be bound.
    pub fn new(card: &'static Card, address: usize, count: usize) -> Result<Texture> {
        let alignment = card.attribute(CU_DEVICE_ATTRIBUTE_TEXTURE_ALIGNMENT)?;
        let limit = card.attribute(CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE1D_LINEAR_WIDTH)?;
        ensure!(count <= limit, "a texture holds at most {limit} elements, not {count}");
        ensure!(
            address.is_multiple_of(alignment),
            "a texture must start a multiple of {alignment} bytes into its storage"
        );
        let linear = sys::CUDA_RESOURCE_DESC_st__bindgen_ty_1__bindgen_ty_3 {
            devPtr: address as u64,
            format: sys::CUarray_format::CU_AD_FORMAT_FLOAT,
            numChannels: 1,
            sizeInBytes: count * size_of::<f32>(),
        };
        // SAFETY: zeros are the defaults of both descriptions, and the block that owns the range owns the texture.
        let handle = unsafe {
            let mut resource: sys::CUDA_RESOURCE_DESC = std::mem::zeroed();
            (resource.resType, resource.res.linear) = (sys::CUresourcetype::CU_RESOURCE_TYPE_LINEAR, linear);
            output(|handle| sys::cuTexObjectCreate(handle, &resource, &std::mem::zeroed(), std::ptr::null()))?
        };
        Ok(Texture { card, handle, address, count })
    }
}

impl Drop for Texture {
    fn drop(&mut self) {
        // SAFETY: the texture is ours. A failure means that the context has gone, and the texture with it.
        let _ = self.card.within(|| check(unsafe { sys::cuTexObjectDestroy(self.handle) }));
    }
}
