//! Streams an export as an attachment, in memory that does not depend on its size.

use super::error::ApiError;
use super::state::AppState;
use axum::body::{Body, Bytes};
use axum::http::header::{CONTENT_DISPOSITION, CONTENT_TYPE};
use axum::response::{IntoResponse, Response};
use dump_engine::export::{ExportError, FileExport, FileFormat};
use dump_engine::{RunCatalog, TaskContext};
use std::io::{self, ErrorKind, Write};
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;

const MAX_QUEUED_BLOCKS: usize = 4;
/// Leaves room in a 255-byte file name for the extension, and for a suffix that a browser adds.
const MAX_STEM_CHARS: usize = 200;
/// The queued blocks, the one being encoded and the one being sent, at 1 MiB for float32.
const DOWNLOAD_MEMORY_BYTES: u64 = (MAX_QUEUED_BLOCKS as u64 + 2) << 20;

/// Sends the export that `create_export` returns. It counts as a job until its last block is queued.
///
/// If the export fails, the transfer is aborted, so that the client detects the incomplete file.
pub async fn start_download(
    state: &AppState,
    create_export: impl FnOnce(&RunCatalog, &TaskContext) -> dump_engine::Result<FileExport>
    + Send
    + 'static,
) -> Result<Response, ApiError> {
    let permit = state.jobs.acquire(DOWNLOAD_MEMORY_BYTES).await?;
    let export = state.run_with_permit(permit.clone(), create_export).await?;
    let content_type = match export.format {
        FileFormat::Csv => "text/csv; charset=utf-8",
        FileFormat::Html => "text/html; charset=utf-8",
        FileFormat::Npy | FileFormat::Npz => "application/octet-stream",
    };
    let file_name = format!("{}.{}", sanitize_stem(&export.file_stem), export.format.extension());
    let headers = [
        (CONTENT_TYPE, content_type.to_owned()),
        (CONTENT_DISPOSITION, format!("attachment; filename=\"{file_name}\"")),
    ];
    let (sender, receiver) = mpsc::channel(MAX_QUEUED_BLOCKS);
    tokio::task::spawn_blocking(move || {
        let _permit = permit;
        if let Err(error) = export.write_to(&mut BodyWriter(&sender)) {
            _ = sender.blocking_send(Err(error));
        }
    });
    Ok((headers, Body::from_stream(ReceiverStream::new(receiver))).into_response())
}

/// Replaces unsafe characters. A long name keeps its end, which distinguishes operators.
fn sanitize_stem(stem: &str) -> String {
    let excess_chars = stem.chars().count().saturating_sub(MAX_STEM_CHARS);
    let suffix: String = stem.chars().skip(excess_chars).collect();
    let is_safe = |character: char| character.is_ascii_alphanumeric() || "-.".contains(character);
    suffix.replace(|character| !is_safe(character), "_")
}

/// Sends each write as one block of the response body. It fails once the client disconnects.
struct BodyWriter<'a>(&'a mpsc::Sender<Result<Bytes, ExportError>>);

impl Write for BodyWriter<'_> {
    fn write(&mut self, block: &[u8]) -> io::Result<usize> {
        match self.0.blocking_send(Ok(Bytes::copy_from_slice(block))) {
            Ok(()) => Ok(block.len()),
            Err(_) => Err(ErrorKind::BrokenPipe.into()),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
