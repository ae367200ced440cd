//! Ranks through MPI. Only host memory is passed, so any MPI library works.

use super::Device;
use super::ranks::{Message, Ranks};
use mpi::datatype::PartitionMut;
use mpi::topology::SimpleCommunicator;
use mpi::traits::{Communicator, CommunicatorCollectives, Destination, Source};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// MPI counts in 32 bits.
const MAX_MESSAGE_BYTES: usize = 1 << 30;

struct Mpi {
    communicator: Mutex<SimpleCommunicator>,
    rank: usize,
    count: usize,
}

// SAFETY: the handle is only used under its lock, from the threads that `Device::across` documents.
unsafe impl Send for Mpi {}
unsafe impl Sync for Mpi {}

impl Mpi {
    fn communicator(&self) -> MutexGuard<'_, SimpleCommunicator> {
        self.communicator.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Device {
    /// A handle whose fields are split along time over the ranks of a duplicate of `communicator`.
    ///
    /// Every rank must then make the same calls in the same order, from a thread that may call MPI. Drop the handle and
    /// its fields before MPI is finalised.
    pub fn across(&self, communicator: &impl Communicator) -> Self {
        let (rank, count) = (communicator.rank() as usize, communicator.size() as usize);
        let mut device = self.clone();
        device.ranks = None;
        if count > 1 {
            device.ranks = Some(Arc::new(Mpi { communicator: Mutex::new(communicator.duplicate()), rank, count }));
        }
        device
    }
}

impl Ranks for Mpi {
    fn rank(&self) -> usize {
        self.rank
    }

    fn count(&self) -> usize {
        self.count
    }

    fn exchange(&self, sends: Vec<Message<&[u8]>>, receives: Vec<Message<&mut [u8]>>) {
        let communicator = self.communicator();
        let peer = |rank: usize| communicator.process_at_rank(rank as i32);
        mpi::request::scope(|scope| {
            let (mut incoming, mut outgoing) = (Vec::new(), Vec::new());
            for message in receives {
                let pieces = message.bytes.chunks_mut(MAX_MESSAGE_BYTES);
                incoming.extend(pieces.map(|piece| peer(message.peer).immediate_receive_into(scope, piece)));
            }
            for message in sends {
                let pieces = message.bytes.chunks(MAX_MESSAGE_BYTES);
                outgoing.extend(pieces.map(|piece| peer(message.peer).immediate_send(scope, piece)));
            }
            incoming.into_iter().chain(outgoing).for_each(|request| request.wait_without_status());
        });
    }

    fn gather(&self, bytes: &[u8]) -> Vec<Vec<u8>> {
        let communicator = self.communicator();
        let mut lengths = vec![0i32; self.count];
        communicator.all_gather_into(&(bytes.len() as i32), &mut lengths[..]);
        let starts: Vec<i32> =
            lengths.iter().scan(0, |next, length| Some(std::mem::replace(next, *next + length))).collect();
        let mut all = vec![0u8; lengths.iter().sum::<i32>() as usize];
        if !all.is_empty() {
            communicator
                .all_gather_varcount_into(bytes, &mut PartitionMut::new(&mut all[..], &lengths[..], &starts[..]));
        }
        starts.iter().zip(&lengths).map(|(&start, &length)| all[start as usize..][..length as usize].to_vec()).collect()
    }
}
