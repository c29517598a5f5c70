//! The members of a zip archive, each of which can be read without the others.

use super::unpacker::{MAX_MEMBER_COUNT, MemberContent, Unpacker, create_special_file_error};
use crate::zip_archive::{MemberReader, ZipDirectory, convert_zip_error};
use dump_core::ReadError;
use dump_core::values::ByteSource;
use zip::DateTime;

pub(super) fn unpack_members(
    bytes: &dyn ByteSource,
    unpacker: &mut Unpacker<'_, '_>,
) -> Result<(), ReadError> {
    let mut directory = ZipDirectory::open(bytes, MAX_MEMBER_COUNT)?;
    // An archive that exceeds the limit is refused before anything is written.
    let members: Vec<_> =
        (0..directory.archive.len()).map(|index| directory.locate_member(index)).collect();
    for member in &members {
        unpacker.reserve_member(member.as_ref().map_or(0, |data| data.content_bytes))?;
    }
    for (index, member) in members.into_iter().enumerate() {
        let entry = directory.archive.by_index_data(index).map_err(convert_zip_error)?;
        // Some Windows tools write backslashes.
        let name = String::from_utf8_lossy(entry.name_raw()).replace('\\', "/");
        match member {
            _ if entry.is_dir() => unpacker.add_member(&name, Ok(MemberContent::Directory)),
            _ if entry.is_symlink() => unpacker.add_error(&name, create_special_file_error()),
            Ok(data) => {
                let reader = &mut MemberReader::new(bytes, data)?;
                let modified_s = entry.last_modified().map_or(0, convert_to_unix_time_s);
                unpacker.add_member(&name, Ok(MemberContent::File { reader, modified_s }))
            }
            Err(error) => unpacker.add_error(&name, error),
        }?;
    }
    Ok(())
}

/// Counts every fourth year as a leap year, which is exact from 1970 to 2099.
fn convert_to_unix_time_s(time: DateTime) -> u64 {
    const MONTH_DAYS: [u64; 12] = [31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31];
    let year_count = u64::from(time.year()) - 1970;
    let leap_day_count = (year_count + 1 + u64::from(time.month() > 2)) / 4;
    let past_months = MONTH_DAYS.iter().take(usize::from(time.month()).saturating_sub(1));
    let day_of_year = past_months.sum::<u64>() + u64::from(time.day());
    let day_count = year_count * 365 + leap_day_count + day_of_year - 1;
    let [hour, minute, second] = [time.hour(), time.minute(), time.second()].map(u64::from);
    ((day_count * 24 + hour) * 60 + minute) * 60 + second
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_zip_time_converts_to_the_unix_time_of_the_same_date() {
        let convert_date = |year, month, day| {
            convert_to_unix_time_s(DateTime::from_date_and_time(year, month, day, 1, 2, 4).unwrap())
        };
        assert_eq!(convert_date(2024, 2, 29), 1_709_168_524);
        assert_eq!(convert_date(2024, 3, 1), 1_709_254_924);
        assert_eq!(convert_date(2025, 1, 1), 1_735_693_324);
    }
}
