//! Limits how much a query reads besides the statistics.

/// The cost of loading the record of one tensor, as an equivalent in bytes of tensor values.
pub const RECORD_COST_BYTES: u64 = 1024;

pub struct ReadBudget {
    remaining_bytes: u64,
}

impl ReadBudget {
    pub fn new(max_bytes: u64) -> Self {
        Self { remaining_bytes: max_bytes }
    }

    /// Runs `read` with half of the remaining bytes, and deducts what it spends.
    pub fn spend_up_to_half<T>(&mut self, read: impl FnOnce(&mut Self) -> T) -> T {
        let reserved_bytes = self.remaining_bytes / 2;
        self.remaining_bytes -= reserved_bytes;
        let result = read(self);
        self.remaining_bytes += reserved_bytes;
        result
    }

    /// Deducts `byte_count` if that much remains, and returns whether it did.
    pub fn try_spend(&mut self, byte_count: u64) -> bool {
        if byte_count > self.remaining_bytes {
            return false;
        }
        self.remaining_bytes -= byte_count;
        true
    }
}
