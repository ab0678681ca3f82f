//! RocksDB as we set it up, and our records' encoding in it.

use std::ops::Range;

use rocksdb::{
    BlockBasedOptions, Cache, ColumnFamily, ColumnFamilyDescriptor, DB, DBCompressionType,
    ErrorKind, Options, ReadOptions, Snapshot, WriteBatch, WriteOptions,
};
use serde::{Serialize, de::DeserializeOwned};

use super::{folder::Folder, keys::Key};
use crate::store::StoreError;

const MIB: usize = 1 << 20;

/// The first byte of every record.
const RECORD_VERSION: u8 = 1;

/// Small records that are rewritten often.
const INDEX: &str = "default";
/// Large records that are written once, kept apart so that compacting the index moves none.
const BODIES: &str = "bodies";

pub struct Database(pub DB);

impl Database {
    pub fn open(folder: &Folder) -> Result<Self, StoreError> {
        let synced = folder.last_synced();
        let mut options = Options::default();
        options.create_if_missing(synced == 0);
        options.create_missing_column_families(synced == 0);
        options.set_atomic_flush(true);
        // Syncing a log that is overwritten in place touches no metadata, and takes half as long.
        options.set_recycle_log_file_num(4);
        options.set_max_total_wal_size(32 * MIB as u64);
        options.set_allow_concurrent_memtable_write(false);
        options.set_max_open_files(512);
        options.set_max_file_opening_threads(1);
        options.set_keep_log_file_num(4);
        options.set_max_log_file_size(4 * MIB);
        options.set_stats_dump_period_sec(0);
        options.set_stats_persist_period_sec(0);

        let cache = Cache::new_lru_cache(16 * MIB);
        let families = [INDEX, BODIES].map(|name| {
            let mut table = BlockBasedOptions::default();
            table.set_block_cache(&cache);
            table.set_bloom_filter(10.0, false);
            let mut family = Options::default();
            family.set_block_based_table_factory(&table);
            family.set_compression_type(DBCompressionType::None);
            family.set_write_buffer_size(32 * MIB);
            family.set_max_write_buffer_number(3);
            ColumnFamilyDescriptor::new(name, family)
        });
        let database = DB::open_cf_descriptors(&options, folder.database(), families)?;
        let found = database.latest_sequence_number();
        if found < synced {
            return Err(StoreError::Damaged(format!(
                "the log in {:?} ends at write {found}, but {synced} writes were confirmed",
                folder.database()
            )));
        }
        Ok(Self(database))
    }

    pub fn index(&self) -> &ColumnFamily {
        self.0.cf_handle(INDEX).expect("opened with this family")
    }

    pub fn bodies(&self) -> &ColumnFamily {
        self.0.cf_handle(BODIES).expect("opened with this family")
    }

    pub fn get<T: DeserializeOwned>(&self, key: &[u8]) -> Result<Option<T>, StoreError> {
        self.0.get_pinned_cf(self.index(), key)?.map(|record| decode(&record)).transpose()
    }

    pub fn write(&self, mut batch: WriteBatch, sync: bool) -> Result<(), StoreError> {
        // A flush drops a single delete along with its put, and RocksDB then forgets its sequence
        // number. Ending on a put keeps `open` from taking that for a lost write.
        batch.put_cf(self.index(), [super::keys::LAST_WRITE], []);
        let mut options = WriteOptions::default();
        options.set_sync(sync);
        Ok(self.0.write_opt(batch, &options)?)
    }
}

/// A record and its key.
pub type Keyed<T> = Result<(Box<[u8]>, T), StoreError>;

/// The records in a range. Without its upper bound, an iterator would walk tombstones beyond it.
pub fn scan<'a, T: DeserializeOwned>(
    snapshot: &'a Snapshot,
    family: &ColumnFamily,
    keys: Range<Key>,
) -> impl Iterator<Item = Keyed<T>> + use<'a, T> {
    let mut options = ReadOptions::default();
    options.set_iterate_range(&keys.start[..]..&keys.end[..]);
    snapshot.iterator_cf_opt(family, options, rocksdb::IteratorMode::Start).map(|found| {
        let (key, record) = found?;
        Ok((key, decode(&record)?))
    })
}

pub fn encode(record: &impl Serialize) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(128);
    encode_into(&mut bytes, record);
    bytes
}

pub fn encode_into(bytes: &mut Vec<u8>, record: &impl Serialize) {
    bytes.push(RECORD_VERSION);
    postcard::to_io(record, bytes).expect("a vector takes any record");
}

/// Ignores what follows the record.
pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, StoreError> {
    let damaged = |cause| StoreError::Damaged(format!("a record cannot be read: {cause}"));
    match bytes {
        [RECORD_VERSION, record @ ..] => postcard::from_bytes(record).map_err(damaged),
        _ => Err(StoreError::Damaged("a record has an unknown version".into())),
    }
}

impl From<rocksdb::Error> for StoreError {
    fn from(error: rocksdb::Error) -> Self {
        match error.kind() {
            ErrorKind::Corruption | ErrorKind::InvalidArgument => Self::Damaged(error.into()),
            _ => Self::Failed(error.into()),
        }
    }
}
