//! envd's routes for files. Reads and writes are the workbench's; what moves or removes is judged as a command.

use std::io::Read;
use std::sync::Arc;

use axum::Json;
use axum::body::Bytes;
use axum::extract::{FromRequest, Multipart, Path, Query, Request, State};
use axum::http::{StatusCode, Uri};
use axum::response::Response;
use cofferdam_engine::traces::timestamp;
use cofferdam_engine::workbench::{Inode, Outcome, Workbench};
use flate2::read::MultiGzDecoder;
use rustix::fs::FileType;
use serde::Deserialize;
use serde_json::{Value, json};

use super::estate::Tenant;
use super::process::{from_home, quoted_path};
use super::{Estate, Failure, Inside, Reply, header, parse, wire};
use crate::ServerError;
use crate::limits::LARGEST_FILE;
use crate::processes::{Attended, Launch};

const CHORES_TIME: std::time::Duration = std::time::Duration::from_secs(120);

#[derive(Default, Deserialize)]
#[serde(default)]
struct Paths {
    path: String,
    depth: u32,
    source: String,
    destination: String,
}

pub(super) async fn download(Inside(tenant): Inside, uri: Uri) -> Reply<Vec<u8>> {
    let path = given(&path_in(&uri)?)?;
    on_bench(&tenant, move |bench| bench.read_bytes(&path, LARGEST_FILE as u64)).await
}

/// Several files are judged and written one by one.
pub(super) async fn upload(Inside(tenant): Inside, request: Request) -> Reply<Json<Vec<Value>>> {
    let (path, headers) = (path_in(request.uri())?, request.headers());
    let is_gzipped = header(headers, "Content-Encoding") == Some("gzip");
    if !header(headers, "Content-Type").is_some_and(|kind| kind.starts_with("multipart/")) {
        let body = Bytes::from_request(request, &()).await.map_err(|error| unreadable(error.status(), error))?;
        let content = if is_gzipped { inflate(body).await? } else { body.into() };
        return Ok(Json(vec![write(&tenant, &path, content).await?]));
    }
    let (mut parts, mut written) = (Multipart::from_request(request, &()).await.map_err(Failure::unfit)?, Vec::new());
    while let Some(part) = parts.next_field().await.map_err(|error| unreadable(error.status(), error))? {
        if part.name() == Some("file") {
            let path = if path.is_empty() { part.file_name().unwrap_or_default().to_owned() } else { path.clone() };
            let content = part.bytes().await.map_err(|error| unreadable(error.status(), error))?;
            written.push(write(&tenant, &path, content.into()).await?);
        }
    }
    Ok(Json(written))
}

pub(super) async fn call(
    State(estate): State<Arc<Estate>>,
    Inside(tenant): Inside,
    Path(method): Path<String>,
    body: Bytes,
) -> Response {
    let call = async {
        let Paths { path, depth, source, destination } = parse(&body)?;
        let stat = async |path: &str| inspect(&tenant, path, 0).await.map(|found| json!({"entry": found.first()}));
        let word = |path: &str| quoted_path(&given(path)?);
        match method.as_str() {
            "Stat" => stat(&path).await,
            "ListDir" => Ok(json!({"entries": inspect(&tenant, &path, depth.max(1)).await?})),
            "MakeDir" => match stat(&path).await {
                Ok(found) if found["entry"]["type"] == "FILE_TYPE_DIRECTORY" => {
                    Err(Failure::new(StatusCode::CONFLICT, "the folder exists already"))
                }
                _ => {
                    run(&estate, &tenant, format!("mkdir -p {}", word(&path)?)).await?;
                    stat(&path).await
                }
            },
            "Move" => {
                stat(&source).await?;
                let above = std::path::Path::new(from_home(&destination)).parent().and_then(|above| above.to_str());
                let (above, source, target) = (quoted_path(above.unwrap_or("/"))?, word(&source)?, word(&destination)?);
                run(&estate, &tenant, format!("mkdir -p {above} && mv -T {source} {target}")).await?;
                stat(&destination).await
            }
            "Remove" => run(&estate, &tenant, format!("rm -rf {}", word(&path)?)).await.map(|()| json!({})),
            _ => Err(Failure::unsupported("watching files")),
        }
    };
    wire::answer(call.await)
}

async fn write(tenant: &Tenant, path: &str, content: Vec<u8>) -> Reply<Value> {
    let (path, whole) = (given(path)?, tenant.place.site.root.join(from_home(path)));
    on_bench(tenant, move |bench| bench.write(&path, content)).await?;
    Ok(
        json!({"path": whole.to_string_lossy(), "name": whole.file_name().map(|it| it.to_string_lossy()), "type": "file"}),
    )
}

async fn inspect(tenant: &Tenant, path: &str, depth: u32) -> Reply<Vec<Value>> {
    let path = from_home(path).to_owned();
    let path = if path.is_empty() { ".".to_owned() } else { path };
    Ok(on_bench(tenant, move |bench| bench.inspect(&path, depth)).await?.into_iter().map(entry).collect())
}

async fn on_bench<T: Send + 'static>(
    tenant: &Tenant,
    work: impl FnOnce(&Workbench<'_>) -> cofferdam_engine::Result<Outcome<T>> + Send + 'static,
) -> Reply<T> {
    let _turn = tenant.enter().await?;
    Failure::unless_allowed(tenant.place.with_bench(work).await?)
}

async fn run(estate: &Estate, tenant: &Tenant, command: String) -> Reply<()> {
    let (_turn, launch) = (tenant.enter().await?, Launch { command, timeout: Some(CHORES_TIME), ..Launch::default() });
    let process = Attended(Failure::unless_allowed(estate.app.processes.start(&tenant.place, launch).await?)?);
    match process.0.output.collect().await.map_err(ServerError::Serve)? {
        (_, exit) if exit.status == 0 => Ok(()),
        (output, exit) => Err(Failure::unfit(exit.reason.as_deref().unwrap_or(output.trim()))),
    }
}

async fn inflate(body: Bytes) -> Reply<Vec<u8>> {
    let inflate = move || {
        let mut content = Vec::new();
        MultiGzDecoder::new(&body[..])
            .take(LARGEST_FILE as u64 + 1)
            .read_to_end(&mut content)
            .map_err(Failure::unfit)?;
        if content.len() > LARGEST_FILE { Err(too_large()) } else { Ok(content) }
    };
    tokio::task::spawn_blocking(inflate).await.map_err(|cause| ServerError::Serve(cause.into()))?
}

fn entry(Inode { path, mode, size, uid, gid, modified, target }: Inode) -> Value {
    let (letter, kind) = match FileType::from_raw_mode(mode) {
        FileType::Directory => ('d', "FILE_TYPE_DIRECTORY"),
        FileType::Symlink => ('L', "FILE_TYPE_SYMLINK"),
        _ => ('-', "FILE_TYPE_FILE"),
    };
    let rights =
        "rwxrwxrwx".chars().zip((0..9).rev()).map(|(right, bit)| if mode >> bit & 1 == 1 { right } else { '-' });
    json!({
        "name": path.rsplit('/').next(),
        "path": path,
        "type": kind,
        "size": size.to_string(),
        "mode": mode & 0o777,
        "permissions": String::from_iter([letter].into_iter().chain(rights)),
        "owner": uid.to_string(),
        "group": gid.to_string(),
        "modifiedTime": timestamp(modified.saturating_mul(1000)),
        "symlinkTarget": target,
    })
}

fn path_in(uri: &Uri) -> Reply<String> {
    Query::<Paths>::try_from_uri(uri).map(|Query(query)| query.path).map_err(Failure::unfit)
}

fn given(path: &str) -> Reply<String> {
    Some(from_home(path).to_owned()).filter(|path| !path.is_empty()).ok_or_else(|| Failure::unfit("a path is missing"))
}

fn unreadable(status: StatusCode, cause: impl std::fmt::Display) -> Failure {
    if status == StatusCode::PAYLOAD_TOO_LARGE { too_large() } else { Failure::unfit(cause) }
}

fn too_large() -> Failure {
    Failure::new(StatusCode::PAYLOAD_TOO_LARGE, format!("an upload can be at most {} MiB", LARGEST_FILE >> 20))
}
