//! The one kind of userdata that the module makes.

use std::any::Any;
use std::cell::{Cell, Ref, RefCell};
use std::ffi::c_int;
use std::rc::Rc;

use mlua::ffi::{self, lua_State};

use crate::context::Context;
use crate::error::{Error, Result};
use crate::memory::Storage;
use crate::tensor::Tensor;
use crate::threading::{Link, SentTensor};

/// Its address starts each of our userdata. Metatables cannot tell them apart, since scripts may change those.
static MARK: u8 = 0;

pub(super) enum Content {
    Tensor(Tensor),
    Storage(Storage),
    Object(Rc<dyn Any>),
    /// Another finalizer may still reach a userdata whose own has run.
    Collected,
}

#[repr(C)]
pub struct Userdata {
    mark: *const u8,
    /// Of a tensor: calls of `retain` that `free` has not yet undone.
    pub retained: Cell<u32>,
    /// Whether the tensor has other handles, in this state or in others.
    pub(super) is_linked: Cell<bool>,
    link: Cell<Option<Box<Link>>>,
    pub(super) content: RefCell<Content>,
}

impl Userdata {
    /// Pushes a new userdata, without a metatable.
    ///
    /// # Safety
    /// The stack must have room.
    #[inline]
    pub(super) unsafe fn push(lua: *mut lua_State, content: Content) {
        // SAFETY: Lua gives memory of this size, aligned for pointers.
        unsafe {
            let place = ffi::lua_newuserdata(lua, size_of::<Userdata>()).cast::<Userdata>();
            let (retained, is_linked, link) = Default::default();
            place.write(Userdata { mark: &MARK, retained, is_linked, link, content: RefCell::new(content) });
        }
    }

    /// # Safety
    /// The value at `index` must be a full userdata, and stay on the stack for `'a`.
    #[inline]
    pub(super) unsafe fn at<'a>(lua: *mut lua_State, index: c_int) -> Option<&'a Userdata> {
        // SAFETY: the caller's promise, and the memory is large enough.
        unsafe {
            let fits = ffi::lua_objlen(lua, index) == size_of::<Userdata>();
            fits.then(|| Userdata::marked(ffi::lua_touserdata(lua, index).cast()))?
        }
    }

    /// # Safety
    /// `place` must be the memory of a userdata that lives for `'a` and holds at least a pointer.
    #[inline]
    pub(super) unsafe fn marked<'a>(place: *const Userdata) -> Option<&'a Userdata> {
        // SAFETY: the caller's promise, and only `push` writes the mark.
        unsafe { std::ptr::eq(place.cast::<*const u8>().read(), &MARK).then(|| &*place) }
    }

    #[inline]
    pub fn tensor(&self) -> Result<Ref<'_, Tensor>> {
        let tensor = Ref::filter_map(self.content.borrow(), |content| match content {
            Content::Tensor(tensor) => Some(tensor),
            _ => None,
        });
        tensor.map_err(|_| collected())
    }

    pub fn storage(&self) -> Result<Storage> {
        match &*self.content.borrow() {
            Content::Storage(storage) => Ok(storage.clone()),
            _ => Err(collected()),
        }
    }

    pub fn object<T: Any>(&self) -> Option<Rc<T>> {
        match &*self.content.borrow() {
            Content::Object(object) => object.clone().downcast().ok(),
            _ => None,
        }
    }

    #[inline]
    pub fn set_tensor(&self, tensor: Tensor) -> Result<()> {
        self.set(Content::Tensor(tensor))
    }

    pub fn set_storage(&self, storage: Storage) -> Result<()> {
        self.set(Content::Storage(storage))
    }

    #[inline]
    fn set(&self, content: Content) -> Result<()> {
        *self.content.try_borrow_mut().map_err(|_| Error::invalid("the tensor is in use by another call"))? = content;
        Ok(())
    }
}

/// A tensor's ties to its other handles.
impl Userdata {
    pub fn set_link(&self, link: Option<Box<Link>>) {
        self.is_linked.set(link.is_some());
        self.link.set(link);
    }

    pub fn link_identity(&self) -> Option<usize> {
        self.with_link(|link| link.identity())
    }

    #[inline]
    fn with_link<R>(&self, work: impl FnOnce(&mut Link) -> R) -> Option<R> {
        let mut link = self.link.take()?;
        let outcome = work(&mut link);
        self.link.set(Some(link));
        Some(outcome)
    }

    /// Whether another handle has changed it since this one last looked.
    #[inline]
    pub(super) fn is_behind(&self) -> bool {
        self.is_linked.get() && self.with_link(|link| link.is_behind()).unwrap_or(false)
    }

    pub(super) fn catch_up(&self, ctx: &Context) -> Result<()> {
        // A call that is reading the tensor keeps it as it is.
        let is_due = self.is_behind() && self.content.try_borrow_mut().is_ok();
        let take_up = |link: &mut Link| link.catch_up(ctx).and_then(|()| self.set_tensor(link.tensor.clone()));
        is_due.then(|| self.with_link(take_up)).flatten().unwrap_or(Ok(()))
    }

    pub fn publish(&self, ctx: &Context) -> Result<()> {
        self.with_link(|link| link.publish(ctx, &*self.tensor()?)).unwrap_or(Ok(()))
    }

    /// Makes another handle of the tensor, for any state.
    pub fn send(&self, ctx: &Context) -> Result<SentTensor> {
        let link = self.link.take().map_or_else(|| self.tensor().map(|own| Box::new(Link::new(own.clone()))), Ok)?;
        let sent = link.send(ctx);
        self.set_link(Some(link));
        sent
    }
}

#[cold]
fn collected() -> Error {
    Error::invalid("the object has been collected")
}

/// The `__gc` of every class. Scripts can call it too, with anything.
pub(super) unsafe extern "C-unwind" fn collect(lua: *mut lua_State) -> c_int {
    // SAFETY: the argument's type is checked, and it stays on the stack.
    let userdata = unsafe { (ffi::lua_type(lua, 1) == ffi::LUA_TUSERDATA).then(|| Userdata::at(lua, 1)) };
    // Refused only while a call is reading the tensor, which is then not garbage.
    let _ = userdata.flatten().map(|userdata| {
        // A retained tensor has no handle left to free it by, but its memory must stay.
        if userdata.retained.take() > 0 {
            userdata.tensor()?.storage().inspect(|storage| storage.retain());
        }
        userdata.set_link(None);
        userdata.set(Content::Collected)
    });
    0
}
