//! Accepts connections. It replaces `axum::serve`, which has no timeouts.

use super::router::build_router;
use crate::auth::client::{Client, Peer, is_own_socket};
use crate::auth::policy::AccessPolicy;
use crate::http::state::AppState;
use axum::Router;
use axum::serve::Listener;
use hyper::Request;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use std::net::SocketAddr;
use std::time::Duration;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio_io_timeout::TimeoutWriter;

/// The time that a connection has to send the headers of its next request.
const HEADER_TIMEOUT: Duration = Duration::from_secs(30);
/// The time for which a client may leave a response unread, while that occupies a job.
const WRITE_TIMEOUT: Duration = Duration::from_secs(30);

/// Serves until shutdown begins, and then until the running requests finish.
pub async fn accept_connections(mut listener: TcpListener, state: AppState, policy: AccessPolicy) {
    let identifies_peers = policy.trusts_server_user;
    let router = build_router(state.clone(), policy);
    let mut connections = JoinSet::new();
    loop {
        tokio::select! {
            (stream, address) = Listener::accept(&mut listener) => {
                let (router, shutdown) = (router.clone(), state.clone().wait_for_shutdown());
                connections.spawn(async move {
                    let is_server_user = identifies_peers && is_own_peer(&stream, address).await;
                    let peer = Peer { address: address.ip(), is_server_user };
                    serve_connection(stream, peer, router, shutdown).await;
                });
            }
            Some(_) = connections.join_next() => {}
            () = state.clone().wait_for_shutdown() => break,
        }
    }
    drop(listener);
    while connections.join_next().await.is_some() {}
}

async fn is_own_peer(stream: &TcpStream, peer: SocketAddr) -> bool {
    let Ok(local) = stream.local_addr() else { return false };
    tokio::task::spawn_blocking(move || is_own_socket(peer, local)).await.unwrap_or(false)
}

async fn serve_connection(
    stream: TcpStream,
    peer: Peer,
    router: Router,
    shutdown: impl Future<Output = ()>,
) {
    _ = stream.set_nodelay(true);
    // Without keepalive, the event stream of a client that went offline is never closed.
    _ = socket2::SockRef::from(&stream).set_keepalive(true);
    let mut stream = TimeoutWriter::new(stream);
    stream.set_timeout(Some(WRITE_TIMEOUT));
    let router = TowerToHyperService::new(router);
    let service = service_fn(move |mut request: Request<Incoming>| {
        let client = Client::new(peer, request.headers());
        request.extensions_mut().insert(client);
        router.call(request)
    });
    let connection = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(HEADER_TIMEOUT)
        .serve_connection(TokioIo::new(Box::pin(stream)), service);
    let mut connection = std::pin::pin!(connection);
    // Connection errors are caused by the client, so they are not logged.
    tokio::select! {
        _ = connection.as_mut() => return,
        () = shutdown => connection.as_mut().graceful_shutdown(),
    }
    _ = connection.await;
}

#[cfg(test)]
mod tests {
    use super::*;
    use axum::body::{Body, Bytes};
    use std::convert::Infallible;
    use std::io::Write;

    #[tokio::test(start_paused = true)]
    async fn a_response_that_is_not_read_times_out() {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let mut client = std::net::TcpStream::connect(listener.local_addr().unwrap()).unwrap();
        client.write_all(b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n").unwrap();
        let (stream, address) = listener.accept().await.unwrap();
        stream.readable().await.unwrap();
        let blocks =
            futures_util::stream::repeat(Ok::<_, Infallible>(Bytes::from(vec![0; 1 << 20])));
        let router = Router::new().fallback(move || async move { Body::from_stream(blocks) });
        let peer = Peer { address: address.ip(), is_server_user: false };

        let connection = serve_connection(stream, peer, router, std::future::pending());
        assert!(tokio::time::timeout(100 * WRITE_TIMEOUT, connection).await.is_ok());
        let mut status_line = [0; 12];
        std::io::Read::read_exact(&mut client, &mut status_line).unwrap();
        assert_eq!(&status_line, b"HTTP/1.1 200");
    }
}
