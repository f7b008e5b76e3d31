//! Collectives among processes, each with one card.

use std::ffi::c_int;
use std::net::{SocketAddr, ToSocketAddrs};
use std::sync::Arc;
use std::time::Duration;

use once_cell::sync::OnceCell;
use parking_lot::Mutex;

use super::api::{Api, Communicator, Config, UniqueId, api};
use super::watch::{NO_ANSWER, Watched};
use super::{Buffers, Collective};
use crate::backend::cuda::runtime::{Card, Stream};
use crate::error::{Error, Result};

/// This process's place among the others. It has one at most, which all its Lua states share.
pub struct World {
    pub card: &'static Card,
    pub size: usize,
    api: &'static Api,
    communicator: Arc<Watched>,
    /// NCCL takes no call while the last is in progress.
    turn: Mutex<()>,
}

static WORLD: OnceCell<World> = OnceCell::new();

/// Where rank 0 listens. It lets NCCL's processes find each other with no other channel between them.
const MEETING_PLACE: &str = "NCCL_COMM_ID";
/// How often NCCL tries to connect. It waits a tenth of a second longer each time.
const ATTEMPTS: &str = "NCCL_SOCKET_RETRY_CNT";

impl World {
    pub fn get() -> Option<&'static World> {
        WORLD.get()
    }

    /// Waits for all the others, unless the process has joined already. `address` is rank 0's, as `host:port`.
    pub fn join(card: &'static Card, rank: usize, size: usize, address: &str, timeout: Duration) -> Result<()> {
        let join = || {
            let (api, address) = (api()?, resolve(address)?);
            // SAFETY: NCCL has no other way to be told. Its own threads, which read the variables, start later.
            unsafe {
                std::env::set_var(MEETING_PLACE, address.to_string());
                if std::env::var_os(ATTEMPTS).is_none() {
                    std::env::set_var(ATTEMPTS, (20.0 * timeout.as_secs_f64()).sqrt().ceil().max(34.0).to_string());
                }
            }
            let joined = card.within(|| meet(api, card, rank, size, address, timeout));
            // SAFETY: as above, and removing one frees nothing. The cards of a clique would try to meet there too.
            unsafe { std::env::remove_var(MEETING_PLACE) };
            joined.map(|communicator| World { card, size, api, communicator, turn: Mutex::new(()) })
        };
        WORLD.get_or_try_init(join).map(drop)
    }

    pub fn set_timeout(&self, timeout: Duration) {
        self.communicator.set_timeout(timeout);
    }

    /// Puts the collective into the stream for each of the buffers, as one launch.
    ///
    /// # Safety
    /// The stream and the buffers must be on its card, which is bound, with the sizes that the collective needs.
    pub unsafe fn run(&self, stream: &Stream, collective: Collective, all: &[Buffers]) -> Result<()> {
        let _turn = self.turn.lock();
        stream.queue().call_now(|raw| {
            // SAFETY: the caller's promise.
            let enqueue = |own, &buffers| unsafe { collective.enqueue(self.api, buffers, own, raw) };
            self.communicator.call(NO_ANSWER, |own| self.api.group(|| all.iter().try_for_each(|one| enqueue(own, one))))
        })?;
        // Running out of memory would have the call repeated.
        stream.queue().fence().map(|end| self.communicator.expect(end)).map_err(Error::device)
    }
}

/// IPv4 comes first, as NCCL passes over the loopback of IPv6.
fn resolve(address: &str) -> Result<SocketAddr> {
    let unknown = |cause: &dyn std::fmt::Display| Error::invalid(format_args!("{address} is not found: {cause}"));
    let found = address.to_socket_addrs().map_err(|cause| unknown(&cause))?;
    found.min_by_key(SocketAddr::is_ipv6).ok_or_else(|| unknown(&"it has no address"))
}

fn meet(
    api: &'static Api,
    card: &'static Card,
    rank: usize,
    size: usize,
    address: SocketAddr,
    timeout: Duration,
) -> Result<Arc<Watched>> {
    let (mut id, mut own, config) = (UniqueId([0; 128]), Communicator::NULL, Config::NON_BLOCKING);
    // SAFETY: each call writes its output, and the card is bound.
    unsafe {
        api.check((api.unique_id)(&mut id))?;
        api.check((api.init_rank)(&mut own, size as c_int, id, rank as c_int, &config))?;
    }
    let communicator = Watched::new(api, card, own, timeout)?;
    let met = communicator.call(&format!("not all {size} of them came to {address}"), |_| Ok(()));
    match met {
        // SAFETY: the module is never unloaded. Handlers run last first, so NCCL and CUDA are still there for this one.
        Ok(()) => _ = unsafe { libc::atexit(leave) },
        Err(_) => communicator.close(),
    }
    met.map(|()| communicator)
}

/// A collective is over for the card before its last bytes have been sent, and the peers need those.
extern "C" fn leave() {
    World::get().inspect(|world| world.communicator.close());
}
