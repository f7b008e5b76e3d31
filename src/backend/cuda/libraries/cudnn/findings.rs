//! The winners of timed searches, kept beside the compiled kernels so that a later process need not search again.
//!
//! The file is a hash table of fixed size, in which a newer finding takes the place of an older one. A finding is
//! only a hint: its engine must still be where it says, and meet the demands. So damage costs nothing but time.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;

use sha2::{Digest, Sha256};

const FILE: &str = "convolutions.plans";

/// Where an engine stands among those that cuDNN suggests, and its number.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Finding {
    pub position: u32,
    pub engine: u32,
}

/// The problem's name, and then the finding.
type Record = [[u32; 2]; 2];

/// One problem's record.
pub struct Slot {
    file: File,
    start: u64,
    name: [u32; 2],
}

impl Slot {
    /// `problem` says everything that the winner depends on. There is none if the folder cannot be written.
    pub fn open(folder: &Path, problem: &str) -> Option<Slot> {
        let digest = Sha256::digest(problem);
        let start = u64::from(u16::from_le_bytes([digest[0], digest[1]])) * size_of::<Record>() as u64;
        let file = File::options().read(true).write(true).create(true).truncate(false).open(folder.join(FILE)).ok()?;
        Some(Slot { file, start, name: bytemuck::pod_read_unaligned(&digest[2..10]) })
    }

    pub fn read(&self) -> Option<Finding> {
        let mut record = Record::default();
        self.file.read_exact_at(bytemuck::bytes_of_mut(&mut record), self.start).ok()?;
        let [name, [position, engine]] = record;
        (name == self.name).then_some(Finding { position, engine })
    }

    pub fn write(&self, finding: Finding) {
        let record: Record = [self.name, [finding.position, finding.engine]];
        let _ = self.file.write_all_at(bytemuck::bytes_of(&record), self.start);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_finding_comes_back_only_for_its_problem_and_the_file_stays_small() {
        let folder = tempfile::tempdir().unwrap();
        let slot = |number: u32| Slot::open(folder.path(), &number.to_string()).unwrap();
        let finding = |number| Finding { position: number % 10, engine: number };
        (0..3000).for_each(|number| slot(number).write(finding(number)));
        let kept = (0..3000)
            .filter(|&number| slot(number).read().inspect(|&found| assert_eq!(found, finding(number))).is_some());
        assert!((2850..3000).contains(&kept.count()));
        assert!((3000..6000).all(|number| slot(number).read().is_none()));
        assert!(folder.path().join(FILE).metadata().unwrap().len() <= 1 << 20);
    }
}
