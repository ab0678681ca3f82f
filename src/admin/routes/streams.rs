//! Operations whose answers go on for long.

use std::{
    io::{self, BufWriter, Write},
    path::Path,
    time::Duration,
};

use actix_web::{
    HttpResponse,
    rt::task::spawn_blocking,
    web::{Bytes, Query},
};
use futures::{StreamExt, stream};
use tokio::sync::mpsc;

use super::{Asker, audit};
use crate::admin::{api::*, error::Failure};

/// Writing an empty line is how a tail learns that its reader has gone.
const HEARTBEAT: Duration = Duration::from_secs(5);

const CHUNK_BYTES: usize = 1 << 20;

/// Copies of what arrives from now on, as JSON lines. It consumes nothing.
#[utoipa::path(get, path = "/api/tail", params(Tailing), responses((status = OK, body = Tailed, content_type = "application/jsonl")))]
pub async fn tail(operator: Asker, tailing: Query<Tailing>) -> Result<HttpResponse, Failure> {
    let watching = operator.tail(&tailing.target, tailing.selector.as_deref()).await?;
    let body_bytes = tailing.body_bytes;
    let lines = stream::unfold(watching, move |mut watching| async move {
        let (messages, missed) = watching.next(HEARTBEAT).await?;
        let text = spawn_blocking(move || {
            let messages =
                messages.iter().map(|it| Tailed::Message(JsonMessage::of(it, body_bytes).into()));
            let lines = messages.chain((missed > 0).then_some(Tailed::Missed(missed)));
            lines.flat_map(|line| serde_json::to_string(&line)).collect::<Vec<_>>().join("\n")
        });
        Some((text.await.ok()? + "\n", watching))
    });
    let lines =
        stream::iter(["\n".into()]).chain(lines).map(|text| io::Result::Ok(Bytes::from(text)));
    Ok(HttpResponse::Ok().content_type("application/jsonl").streaming(lines))
}

/// A tar of a data folder with all that was confirmed before the call.
#[utoipa::path(get, path = "/api/backup", responses((status = OK, content_type = "application/x-tar")))]
pub async fn backup(operator: Asker) -> Result<HttpResponse, Failure> {
    let folder = audit(&operator, "backup", &"the store", operator.backup().await)?;
    let (chunks, mut written) = mpsc::channel(2);
    spawn_blocking(move || {
        // An error breaks the answer off, so that a part is not taken for the whole.
        let packed = pack(folder.path(), Chunks(chunks.clone()));
        packed.unwrap_or_else(|error| _ = chunks.blocking_send(Err(error)));
    });
    let body = stream::poll_fn(move |context| written.poll_recv(context));
    Ok(HttpResponse::Ok().content_type("application/x-tar").streaming(body))
}

fn pack(folder: &Path, out: Chunks) -> io::Result<()> {
    let mut archive = tar::Builder::new(BufWriter::with_capacity(CHUNK_BYTES, out));
    archive.sparse(false);
    archive.append_dir_all("", folder)?;
    archive.into_inner()?.flush()
}

struct Chunks(mpsc::Sender<io::Result<Bytes>>);

impl Write for Chunks {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let sent = self.0.blocking_send(Ok(Bytes::copy_from_slice(bytes)));
        sent.map(|()| bytes.len()).map_err(|_| io::ErrorKind::BrokenPipe.into())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
